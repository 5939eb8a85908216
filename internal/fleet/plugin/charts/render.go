package charts

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/template"

	chartcommon "helm.sh/helm/v4/pkg/chart/common"
	valuesutil "helm.sh/helm/v4/pkg/chart/common/util"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// These bound what the operator itself has to parse and hold.
const (
	maxManifestBytes  = 32 << 20
	maxManifestValues = 1_000_000
	maxReplyBytes     = maxManifestBytes + maxUnpackedBytes
)

var errManifestTooLarge = fmt.Errorf("the chart's output is larger than the limit of %d MiB or %d values", maxManifestBytes>>20, maxManifestValues)

func (u *unpacked) prepare(values map[string]any) ([]File, error) {
	loaded, err := u.load()
	if err == nil {
		err = chartutil.ProcessDependencies(loaded, values)
	}
	if err == nil {
		values, err = valuesutil.CoalesceValues(loaded, values)
	}
	if err != nil {
		return nil, errors.New("the values cannot be merged with the chart's; see that each subchart's are a map") // The cause may quote one.
	}
	if err := u.checkSchemas(loaded, values); err != nil {
		return nil, err
	}
	var crds []File
	for _, crd := range loaded.CRDObjects() {
		crds = append(crds, File{crd.Filename, crd.File.Data})
	}
	return crds, weigh(crds)
}

// render takes the steps of Helm's install up to its manifest. Helm withholds the environment and DNS from templates.
func (u *unpacked) render(input *Rendering, lookup func(Lookup) ([]byte, error)) (*Rendered, error) {
	loaded, err := u.load()
	if err != nil {
		return nil, err
	}
	if err := chartutil.ProcessDependencies(loaded, input.Values); err != nil {
		return nil, fmt.Errorf("processing the chart's dependencies: %w", err)
	}
	capabilities := cmp.Or(input.Capabilities, chartcommon.DefaultCapabilities)
	if want := loaded.Metadata.KubeVersion; want != "" && !chartutil.IsCompatibleRange(want, capabilities.KubeVersion.String()) {
		return nil, fmt.Errorf("the chart requires kubeVersion %s, and the cluster has %s", want, capabilities.KubeVersion.Version)
	}
	values, err := valuesutil.ToRenderValuesWithSchemaValidation(loaded, input.Values, input.Release, capabilities, true)
	if err != nil {
		return nil, err
	}
	texts, err := engine.Engine{CustomTemplateFuncs: template.FuncMap{
		"lookup": func(apiVersion, kind, namespace, name string) (object map[string]any, _ error) {
			text, err := lookup(Lookup{apiVersion, kind, namespace, name})
			if err == nil {
				err = json.Unmarshal(text, &object)
			}
			return object, err
		},
	}}.RenderWithContext(context.Background(), loaded, values)
	if err != nil {
		return nil, err
	}
	loaded.Raw = nil
	rendered := &Rendered{Chart: loaded}
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		rendered.Files = append(rendered.Files, File{strings.TrimPrefix(name, loaded.Name()+"/"), []byte(texts[name])})
	}
	return rendered, weigh(rendered.Files)
}

// weigh parses files as the operator will, since aliases can make much of a short text. Broken YAML is left for it to report.
func weigh(files []File) error {
	size, values := 0, 0
	for _, file := range files {
		if size += len(file.Data); size > maxManifestBytes {
			return errManifestTooLarge
		}
		if strings.HasSuffix(file.Name, "NOTES.txt") {
			continue
		}
		for _, document := range releaseutil.SplitManifests(string(file.Data)) {
			expanded, _ := yaml.YAMLToJSON([]byte(document))
			size += max(0, len(expanded)-len(document))
			// Each value but the first follows one of these. That those within texts count too errs on the safe side.
			count := bytes.Count(expanded, []byte(",")) + bytes.Count(expanded, []byte("[")) + bytes.Count(expanded, []byte("{"))
			if values += count; size > maxManifestBytes || values > maxManifestValues {
				return errManifestTooLarge
			}
		}
	}
	return nil
}
