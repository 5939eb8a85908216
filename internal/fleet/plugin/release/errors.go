package release

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/graft-fleet/graft/internal/fleet/plugin/desired"
	"github.com/graft-fleet/graft/internal/fleet/remote"
)

// A template can reshape a secret beyond recognition, and servers quote what they refuse. So each failure
// has a summary in graft's own words, then this mark, then others' words. Helm stores all three in the release.
const detailMark = " -- "

var (
	schemaBreach = regexp.MustCompile(`\.[\w./-]+: (expected \w+|field not declared in schema)`)
	templateName = regexp.MustCompile(`[\w./-]+/templates/[\w./-]+(:\d+)*`)
)

type failure struct {
	summary string
	detail  string
	cause   error
}

func (f *failure) Error() string { return f.summary + detailMark + f.detail }
func (f *failure) Unwrap() error { return f.cause }

func failf(format string, args ...any) *failure {
	return &failure{summary: fmt.Sprintf(format, args...)}
}

// failed describes an error of a request. It returns nil for nil.
func failed(what string, err error) error {
	if _, described := errors.AsType[*failure](err); described || err == nil {
		return err
	}
	if transportErr, ok := errors.AsType[*url.Error](err); ok {
		return &failure{summary: fmt.Sprintf("%s: %v; %s", what, transportErr.Err, desired.Interrupted), cause: err}
	}
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return &failure{summary: what + " failed", detail: err.Error(), cause: err}
	}
	answer := status.Status()
	fields := schemaBreach.FindAllString(answer.Message, -1)
	if answer.Details != nil {
		for _, cause := range answer.Details.Causes {
			if cause.Field != "" {
				fields = append(fields, fmt.Sprintf("%s (%s)", cause.Field, cause.Type))
			}
		}
	}
	f := &failure{summary: fmt.Sprintf("%s: the server answered %d %s", what, answer.Code, http.StatusText(int(answer.Code))), detail: answer.Message, cause: err}
	if slices.Sort(fields); len(fields) > 0 {
		f.summary += " for " + desired.Enumerate(slices.Compact(fields), ", ")
	}
	if isPassing(answer) {
		f.summary += "; " + desired.Interrupted
	}
	return f
}

// isPassing reports whether an answer tells of the server's state, and not of the release. It then spends no retry.
func isPassing(answer metav1.Status) bool {
	if answer.Code == http.StatusInternalServerError {
		// So is an object refused that does not fit its schema, or whose webhook the release has broken.
		return answer.Reason == metav1.StatusReasonServerTimeout || strings.Contains(answer.Message, "etcdserver:")
	}
	return answer.Code == http.StatusTooManyRequests || answer.Code > http.StatusNotImplemented
}

// failedOn is failed for one object. What is said of a Secret may quote its data, wherever that came from.
func failedOn(verb string, info *resource.Info, err error) error {
	err = failed(verb+" "+refOf(info).String(), err)
	if f, ok := errors.AsType[*failure](err); ok && info.Mapping.Resource.GroupResource().String() == "secrets" {
		f.detail = ""
	}
	return err
}

// publish returns what a status may say of a failure's text.
func (s *session) publish(text string) string {
	return s.publishIf(len(desired.SecretNames(s.Target.Plugin)) == 0, text)
}

func (s *session) publishIf(withDetail bool, text string) string {
	summary, detail, marked := strings.Cut(remote.Stable(text), detailMark)
	const withheld = "withheld, as it may quote a secret; see helm history in the cluster"
	switch {
	case withDetail && detail != "":
		summary += ": " + detail
	case !withDetail && !marked:
		summary = "the cause is " + withheld
	case detail != "":
		summary += " (the rest is " + withheld + ")"
	}
	if s.Target.Values == nil {
		return summary
	}
	return s.Target.Values.Mask(summary)
}
