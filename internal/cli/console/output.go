package console

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/spf13/cobra"
)

// Choice is a flag that takes one of a few words.
type Choice struct {
	Value   string
	allowed []string
}

// NewChoice adds such a flag to a command. The first word is the default.
func NewChoice(cmd *cobra.Command, name, shorthand, usage string, allowed ...string) *Choice {
	choice := &Choice{Value: allowed[0], allowed: allowed}
	cmd.Flags().VarP(choice, name, shorthand, usage+": "+strings.Join(allowed, ", "))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp)))
	return choice
}

// NewOutput adds -o to a command.
func NewOutput(cmd *cobra.Command, formats ...string) *Choice {
	return NewChoice(cmd, "output", "o", "Output format", formats...)
}

func (c *Choice) String() string { return c.Value }

// Type implements pflag.Value.
func (c *Choice) Type() string { return "string" }

// Set implements pflag.Value.
func (c *Choice) Set(value string) error {
	if !slices.Contains(c.allowed, value) {
		return fmt.Errorf("use one of %s", strings.Join(c.allowed, ", "))
	}
	c.Value = value
	return nil
}

// WriteJSON writes one indented JSON document. It escapes all that a terminal would act on, where JSON asks only for some.
func WriteJSON(w io.Writer, v any) error {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(v); err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	for text := encoded.Bytes(); ; {
		at := bytes.IndexFunc(text, func(r rune) bool { return r > '~' && !unicode.IsGraphic(r) })
		if at < 0 {
			_, _ = out.Write(text) // Flush has the error.
			return out.Flush()
		}
		_, _ = out.Write(text[:at])
		r, size := utf8.DecodeRune(text[at:])
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(out, `\u%04x`, unit)
		}
		text = text[at+size:]
	}
}

// WriteTable writes rows in aligned columns, as kubectl does.
func WriteTable(w io.Writer, rows [][]string) error {
	var aligned strings.Builder
	table := tabwriter.NewWriter(&aligned, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Text(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	var trimmed strings.Builder
	for line := range strings.Lines(aligned.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	_, err := io.WriteString(w, trimmed.String())
	return err
}

// Text makes someone else's text safe for one line of a terminal: what is not printable is spelled out.
func Text(s string) string {
	var safe strings.Builder
	for _, r := range s {
		switch {
		case r == '\n' || r == '\t':
			safe.WriteByte(' ')
		case unicode.IsGraphic(r):
			safe.WriteRune(r)
		default:
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return safe.String()
}

// Lines is Text for a text of several lines.
func Lines(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = Text(line)
	}
	return strings.Join(lines, "\n")
}
