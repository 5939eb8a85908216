package command

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/graft-fleet/graft/internal/sandbox/demo"
)

// report is the demo's result as JSON.
type report struct {
	Held    bool      `json:"held"`
	Claims  []outcome `json:"claims"`
	Status  string    `json:"status"`
	Seconds float64   `json:"seconds"`
}

type outcome struct {
	Title    string   `json:"title"`
	Held     bool     `json:"held"`
	Evidence []string `json:"evidence"`
}

func (s *run) showDemo(ctx context.Context, example *demo.Example) error {
	operator, err := example.Deploy(ctx, s.operator)
	if err != nil {
		return err
	}
	if err := s.open(ctx, example); err != nil {
		return err
	}
	s.print("Applied examples/fleet and started graft-operator.\n\n")

	var result report
	var failure error
	for _, claim := range example.Claims() {
		evidence, err := claim.Verify(ctx, operator)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		mark := "ok  "
		if err != nil {
			mark, evidence = "FAIL", strings.Split(err.Error(), "\n")
			failure = fmt.Errorf("this did not hold: %s", claim.Title)
		}
		result.Claims = append(result.Claims, outcome{Title: claim.Title, Held: err == nil, Evidence: evidence})
		s.print(mark + " " + strings.Join(append([]string{claim.Title}, evidence...), "\n       ") + "\n")
		if failure != nil {
			break // Each claim builds on those before it.
		}
	}

	result.Status, err = example.Status(ctx, s.graft)
	failure = errors.Join(failure, err)
	result.Held, result.Seconds = failure == nil, time.Since(s.started).Round(time.Millisecond).Seconds()
	if s.JSON {
		return errors.Join(failure, json.NewEncoder(s.out).Encode(result))
	}
	s.print("\n$ graft fleet status -A\n" + result.Status)
	if result.Held {
		s.print(fmt.Sprintf("\nAll %d checks held, after %.1f s.\n", len(result.Claims), result.Seconds))
	}
	return failure
}

// print writes for a reader, unless the output is JSON.
func (s *run) print(text string) {
	if !s.JSON {
		fmt.Fprint(s.out, text)
	}
}
