package release

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"math"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

const (
	maxSequence      = 1_000_000
	maxManifestBytes = 32 << 20
)

var sprigFuncs = sync.OnceValue(sprig.TxtFuncMap)

// templateFuncs bounds the functions that turn one number into much memory. Helm itself
// withholds the environment and DNS from templates.
func (s *session) templateFuncs() template.FuncMap {
	tooLong := func(name string) error { return fmt.Errorf("%s may make at most %d items", name, maxSequence) }
	untilStep := func(start, stop, step int) ([]int, error) {
		if step != 0 && math.Abs((float64(stop)-float64(start))/float64(step)) > maxSequence {
			return nil, tooLong("a sequence")
		}
		return sprigFuncs()["untilStep"].(func(int, int, int) []int)(start, stop, step), nil
	}
	return template.FuncMap{
		"lookup":    s.lookup,
		"untilStep": untilStep,
		"until":     func(count int) ([]int, error) { return untilStep(0, count, max(-1, min(count, 1))) },
		"seq": func(bounds ...int) (string, error) {
			for _, bound := range bounds {
				if bound > maxSequence || bound < -maxSequence {
					return "", tooLong("seq")
				}
			}
			return sprigFuncs()["seq"].(func(...int) string)(bounds...), nil
		},
		"repeat": func(count int, text string) (string, error) {
			if len(text) > 0 && count > maxManifestBytes/len(text) {
				return "", fmt.Errorf("repeat may make at most %d MiB", maxManifestBytes>>20)
			}
			return sprigFuncs()["repeat"].(func(int, string) string)(count, text), nil
		},
	}
}

// lookup reads the managed cluster. On the hub it would read with the operator's rights, and so finds nothing.
func (s *session) lookup(apiVersion, kind, namespace, name string) (map[string]any, error) {
	nothing := map[string]any{}
	if s.Target.Cluster == nil {
		return nothing, nil
	}
	mapping, err := s.kinds.mapping(schema.FromAPIVersionAndKind(apiVersion, kind))
	if mapping == nil {
		return nothing, err
	}
	if mapping.Scope.Name() != "namespace" {
		namespace = ""
	}
	objects, err := dynamic.NewForConfigAndClient(s.Conn.Config, s.http)
	if err != nil {
		return nil, err
	}
	var found interface{ UnstructuredContent() map[string]any }
	if resource := objects.Resource(mapping.Resource).Namespace(namespace); name == "" {
		found, err = resource.List(s.ctx, metav1.ListOptions{})
	} else {
		found, err = resource.Get(s.ctx, name, metav1.GetOptions{})
	}
	if apierrors.IsNotFound(err) {
		return nothing, nil
	}
	if err != nil {
		return nil, failed("look up a "+kind, err)
	}
	return found.UnstructuredContent(), nil
}

// muteValueWarnings drops the two warnings with which Helm prints a value to the standard log.
func muteValueWarnings() {
	if _, muted := log.Writer().(withoutValues); !muted {
		log.SetOutput(withoutValues{log.Writer()})
	}
}

type withoutValues struct{ io.Writer }

func (w withoutValues) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("table with non table")) || bytes.Contains(line, []byte("non-table value")) {
		return len(line), nil
	}
	return w.Writer.Write(line)
}
