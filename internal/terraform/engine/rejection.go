package engine

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/graft-fleet/graft/internal/terraform/schema"
	"github.com/graft-fleet/graft/pkg/apply"
)

func causes(err error) []metav1.StatusCause {
	var status apierrors.APIStatus
	if !apierrors.IsInvalid(err) || !errors.As(err, &status) || status.Status().Details == nil {
		return nil
	}
	return status.Status().Details.Causes
}

var pathStep = regexp.MustCompile(`^(?:\.?([^.\[\]]+)|\[(\d+)\]|\[("(?:[^"\\]|\\.)*")\]|\[([^\]"]+)\])`)

// ParsePath splits a path such as spec.ports[0].name or data["a.b"] into names and indexes.
// With an error, it returns the steps before the fault.
func ParsePath(text string) ([]any, error) {
	var steps []any
	for rest := text; rest != "" || len(steps) == 0; {
		match := pathStep.FindStringSubmatch(rest)
		if match == nil {
			return steps, fmt.Errorf(`%q is no path such as status.conditions[0].type or metadata.labels["a.b"]`, text)
		}
		var step any = match[1] + match[4]
		var err error
		if match[2] != "" {
			step, err = strconv.Atoi(match[2])
		} else if match[3] != "" {
			step, err = strconv.Unquote(match[3])
		}
		if err != nil {
			return steps, fmt.Errorf("path %q: %w", text, err)
		}
		steps, rest = append(steps, step), rest[len(match[0]):]
	}
	return steps, nil
}

// Rejection turns a failed write into problems at the attributes that locate finds for the server's field paths.
// A Secret's values are taken out of the text.
func Rejection(err error, object schema.Values, locate func(steps []any) schema.Path) error {
	if err == nil {
		return nil
	}
	id := IdentityOf(object)
	summary := "Cannot write " + Describe(id)
	var problems []error
	for _, cause := range causes(err) {
		steps, _ := ParsePath(cause.Field) // The steps before a fault still lead near the attribute.
		detail := cause.Field + ": " + cause.Message
		problems = append(problems, &schema.Problem{Path: locate(steps), Summary: summary, Detail: apply.MaskValuesOf(detail, object)})
	}
	if len(problems) == 0 {
		return &schema.Problem{Path: locate(nil), Summary: summary, Detail: apply.MaskValuesOf(err.Error(), object)}
	}
	return errors.Join(problems...)
}

// IsSecret reports whether an object or manifest is a Secret.
func IsSecret(object any) bool {
	return schema.Get(object, "kind") == "Secret" && schema.Get(object, "apiVersion") == "v1"
}
