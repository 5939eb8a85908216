package apply

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/graft-fleet/graft/pkg/ownership"
)

const (
	// shortestPiece is the least of a longer value that is recognized.
	shortestPiece = 6
	// shortestAnywhere is the length below which a value is found in any text, and so counts only as a word.
	shortestAnywhere = 4
)

// MaskValues hides the values that a text quotes, whole or in part, as the refusal of an admission policy may.
func MaskValues(text string, data ...map[string][]byte) string {
	m := newMask(text)
	for _, each := range data {
		for _, value := range each {
			quoted := strconv.Quote(string(value))
			for _, form := range []string{string(value), base64.StdEncoding.EncodeToString(value), quoted[1 : len(quoted)-1]} {
				m.hide(form)
			}
		}
	}
	return m.String()
}

// MaskValuesOf is MaskValues for the data of an object, if that holds secrets.
func MaskValuesOf(text string, object map[string]any) string {
	if !ownership.HoldsSecrets(object) {
		return text
	}
	values := map[string][]byte{}
	for _, field := range []string{"data", "stringData"} {
		entries, _ := object[field].(map[string]any)
		for key, value := range entries {
			given := fmt.Sprint(value)
			if plain, err := base64.StdEncoding.DecodeString(given); err == nil && field == "data" {
				given = string(plain)
			}
			values[field+"/"+key] = []byte(given)
		}
	}
	return MaskValues(text, values)
}

type mask struct {
	text   string
	hidden []bool
	// pieces has the places of each part of the text that is shortestPiece long.
	pieces map[string][]int
}

func newMask(text string) *mask {
	m := &mask{text: text, hidden: make([]bool, len(text)), pieces: map[string][]int{}}
	for at := range len(text) - shortestPiece + 1 {
		piece := text[at : at+shortestPiece]
		m.pieces[piece] = append(m.pieces[piece], at)
	}
	return m
}

func (m *mask) hide(value string) {
	for start := range len(value) - shortestPiece + 1 {
		piece := value[start : start+shortestPiece]
		for _, at := range m.pieces[piece] {
			m.cover(at, shortestPiece)
		}
		delete(m.pieces, piece)
	}
	for at := 0; len(value) < shortestPiece && at < len(m.text); at++ {
		if strings.HasPrefix(m.text[at:], value) && (len(value) >= shortestAnywhere || (!m.inWord(at-1) && !m.inWord(at+len(value)))) {
			m.cover(at, len(value))
		}
	}
}

func (m *mask) inWord(at int) bool {
	return at >= 0 && at < len(m.text) && unicode.In(rune(m.text[at]), unicode.Letter, unicode.Digit)
}

func (m *mask) cover(at, length int) {
	for i := range length {
		m.hidden[at+i] = true
	}
}

func (m *mask) String() string {
	var out strings.Builder
	for at, hidden := range m.hidden {
		if !hidden {
			out.WriteByte(m.text[at])
		} else if at == 0 || !m.hidden[at-1] {
			out.WriteString(Masked)
		}
	}
	return strings.ToValidUTF8(out.String(), "")
}
