package release

import (
	"errors"
	"fmt"
	"text/template"

	"helm.sh/helm/v4/pkg/action"
	chartcommon "helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/graft-fleet/graft/internal/fleet/plugin/charts"
	"github.com/graft-fleet/graft/internal/fleet/plugin/desired"
)

// prepare checks the values against the schemas and applies the CRDs, of the subcharts that the values enable.
func (s *session) prepare(chart *charts.Chart, replaceCRDs bool) error {
	if chart.Plain {
		return nil
	}
	resume := s.yieldIfSlow()
	crds, err := chart.Prepare(s.ctx, s.Target.Plugin.Namespace, s.Target.Values.ForHelm())
	resume()
	if breach, ok := errors.AsType[*charts.SchemaError](err); ok {
		return &failure{summary: breach.Error(), detail: desired.Enumerate(breach.Details, "; ")}
	}
	if err != nil {
		return failf("%v", err)
	}
	return s.applyCRDs(crds, replaceCRDs)
}

// render returns a chart whose templates only give what the real one has rendered, in another process.
// Helm's actions take no manifest that is ready made.
func (s *session) render(config *action.Configuration, chart *charts.Chart, install bool, values map[string]any) (*helmchart.Chart, error) {
	input := charts.Rendering{Values: values, Release: chartcommon.ReleaseOptions{Name: s.name, Namespace: s.namespace, Revision: 1, IsInstall: install, IsUpgrade: !install}}
	if !install {
		input.Release.Revision = s.history.Last().Version + 1
	}
	if chart.NeedsCapabilities {
		input.Capabilities = config.Capabilities
	}
	resume := s.yieldIfSlow()
	rendered, err := chart.Render(s.ctx, s.Target.Plugin.Namespace, input, s.lookup)
	resume()
	if _, isLimit := errors.AsType[*charts.LimitError](err); isLimit || errors.Is(err, charts.ErrCrashed) {
		return nil, failf("%v", err)
	} else if err != nil {
		return nil, err
	}
	s.current.chart = rendered.Chart
	metadata := *rendered.Chart.Metadata
	metadata.Dependencies = nil
	relay := &helmchart.Chart{Metadata: &metadata}
	for i, file := range rendered.Files {
		relay.Templates = append(relay.Templates, &chartcommon.File{Name: file.Name, Data: fmt.Appendf(nil, "{{ rendered %d }}", i)})
	}
	config.CustomTemplateFuncs = template.FuncMap{"rendered": func(i int) string { return string(rendered.Files[i].Data) }}
	return relay, nil
}

// lookup reads the managed cluster. On the hub it would read with the operator's rights, and so finds nothing.
func (s *session) lookup(q charts.Lookup) (map[string]any, error) {
	nothing := map[string]any{}
	if s.Target.Cluster == nil {
		return nothing, nil
	}
	mapping, err := s.kinds.mapping(schema.FromAPIVersionAndKind(q.APIVersion, q.Kind))
	if mapping == nil {
		return nothing, err
	}
	if mapping.Scope.Name() != "namespace" {
		q.Namespace = ""
	}
	objects, err := dynamic.NewForConfigAndClient(s.Conn.Config, s.http)
	if err != nil {
		return nil, err
	}
	var found interface{ UnstructuredContent() map[string]any }
	if resource := objects.Resource(mapping.Resource).Namespace(q.Namespace); q.Name == "" {
		found, err = resource.List(s.ctx, metav1.ListOptions{})
	} else {
		found, err = resource.Get(s.ctx, q.Name, metav1.GetOptions{})
	}
	if apierrors.IsNotFound(err) {
		return nothing, nil
	}
	if err != nil {
		return nil, failed("look up a "+q.Kind, err)
	}
	return found.UnstructuredContent(), nil
}
