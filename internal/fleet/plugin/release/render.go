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
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/kustomize/kyaml/kio"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/graft-fleet/graft/pkg/ownership"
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

// originLabels puts Flux's labels into the stored manifest, where they also record whose release it is.
type originLabels client.ObjectKey

func (o originLabels) Run(manifest *bytes.Buffer) (*bytes.Buffer, error) {
	if manifest.Len() > maxManifestBytes {
		return nil, failf("the manifest is larger than the limit of %d MiB", maxManifestBytes>>20)
	}
	objects, err := kio.ParseAll(manifest.String())
	if err != nil {
		return nil, err
	}
	for _, obj := range objects {
		// Labels that a selector shares through an anchor must not change with it.
		if err := obj.DeAnchor(); err != nil {
			return nil, err
		}
		metadata, err := obj.Pipe(yaml.LookupCreate(yaml.MappingNode, yaml.MetadataField))
		if err == nil {
			err = metadata.PipeE(yaml.FieldClearer{Name: yaml.LabelsField, IfEmpty: true})
		}
		if err == nil {
			err = obj.PipeE(yaml.Tee(yaml.SetLabel(ownership.FluxReleaseNameLabel, o.Name)), yaml.SetLabel(ownership.FluxReleaseNamespaceLabel, o.Namespace))
		}
		if err != nil {
			return nil, err
		}
	}
	labelled, err := kio.StringAll(objects)
	return bytes.NewBufferString(labelled), err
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
