package provider

import (
	"errors"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/graft-fleet/graft/internal/terraform/schema"
)

// diagnose gives each of the joined errors a diagnostic.
func diagnose(err error) []*tfprotov6.Diagnostic {
	if err == nil {
		return nil
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var all []*tfprotov6.Diagnostic
		for _, part := range joined.Unwrap() {
			all = append(all, diagnose(part)...)
		}
		return all
	}
	problem := &schema.Problem{}
	if !errors.As(err, &problem) {
		problem.Summary, problem.Detail, _ = strings.Cut(err.Error(), ": ")
	}
	diagnostic := &tfprotov6.Diagnostic{
		Severity: tfprotov6.DiagnosticSeverityError, Summary: problem.Summary, Detail: problem.Detail, Attribute: attributePath(problem.Path),
	}
	if problem.Warning {
		diagnostic.Severity = tfprotov6.DiagnosticSeverityWarning
	}
	return []*tfprotov6.Diagnostic{diagnostic}
}

func failed(diagnostics []*tfprotov6.Diagnostic) bool {
	return slices.ContainsFunc(diagnostics, func(d *tfprotov6.Diagnostic) bool { return d.Severity == tfprotov6.DiagnosticSeverityError })
}

func attributePath(path schema.Path) *tftypes.AttributePath {
	if len(path) == 0 {
		return nil
	}
	steps := tftypes.NewAttributePath()
	for _, step := range path {
		switch step := step.(type) {
		case string:
			steps = steps.WithAttributeName(step)
		case schema.Key:
			steps = steps.WithElementKeyString(string(step))
		case int:
			steps = steps.WithElementKeyInt(step)
		}
	}
	return steps
}
