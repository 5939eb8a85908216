package release

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
	"strings"

	"helm.sh/helm/v4/pkg/release"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/graft-fleet/graft/internal/fleet/plugin/desired"
	"github.com/graft-fleet/graft/pkg/ownership"
)

var sourceComment = regexp.MustCompile(`(?m)^# Source: .*\n`)

// markOrigin gives an object Flux's labels, which also record whose release it is.
// It is no post-renderer, since the YAML round trips around one add blank lines to folded text.
func (s *session) markOrigin(obj *unstructured.Unstructured) {
	origin := desired.OriginOf(s.Target.Plugin)
	setKeys(obj, "labels", map[string]string{ownership.FluxReleaseNameLabel: origin.Name, ownership.FluxReleaseNamespaceLabel: origin.Namespace})
}

// markedRevisions stores a newly rendered manifest with the labels that its objects get, and with the chart that it came from.
type markedRevisions struct {
	*driver.Secrets
	session *session
}

func (m markedRevisions) Create(key string, revision release.Releaser) (err error) {
	if record, ok := revision.(*helmrelease.Release); ok && m.session.current.renders {
		record.Chart = m.session.current.chart
		if record.Manifest, err = m.session.markManifest(record.Manifest); err != nil {
			return failed("reading the manifest", err)
		}
	}
	return m.Secrets.Create(key, revision)
}

func (s *session) markManifest(manifest string) (string, error) {
	var marked strings.Builder
	for documents := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(manifest))); ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return marked.String(), nil
		}
		var objects []*unstructured.Unstructured
		if err == nil {
			objects, err = desired.ParseManifest(bytes.NewReader(document))
		}
		if err != nil {
			return "", err
		}
		source := sourceComment.Find(document)
		for _, obj := range objects {
			s.markOrigin(obj)
			text, err := yaml.Marshal(obj.Object)
			if err != nil {
				return "", err
			}
			marked.WriteString("---\n" + string(source) + string(text))
		}
	}
}
