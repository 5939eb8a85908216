package command

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/graft-fleet/graft/internal/sandbox"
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
	return s.verify(ctx, operator, example.Claims(), "graft fleet status -A", func() (string, error) { return example.Status(ctx, s.graft) })
}

// withSecrets runs the 1Password example, and then the command if there is one.
func (s *run) withSecrets(ctx context.Context) (code int, err error) {
	fmt.Fprintln(os.Stderr, "Starting an API server and a stand-in for 1Password Connect on loopback.")
	example, err := demo.StartSecrets(ctx, s.folder.path, s.operator)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, example.Stop()) }()
	if err := os.WriteFile(s.folder.kubeconfig("hub"), example.Hub.Kubeconfig, 0o600); err != nil {
		return 0, err
	}
	s.print("Applied examples/secrets and started graft-operator.\n\n")
	err = s.verify(ctx, example.Operator, example.Claims(), "kubectl get onepassworditems -A -o wide", func() (string, error) { return example.Status(ctx) })
	if err != nil || len(s.Command) == 0 {
		return 0, err
	}
	return s.runCommand(ctx)
}

// verify checks the claims, and then shows the output of a status command.
func (s *run) verify(ctx context.Context, operator *sandbox.Process, claims []demo.Claim, command string, status func() (string, error)) (err error) {
	var result report
	var failure error
	for _, claim := range claims {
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

	result.Status, err = status()
	failure = errors.Join(failure, err)
	result.Held, result.Seconds = failure == nil, time.Since(s.started).Round(time.Millisecond).Seconds()
	if s.JSON {
		return errors.Join(failure, json.NewEncoder(s.out).Encode(result))
	}
	s.print("\n$ " + command + "\n" + result.Status)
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
