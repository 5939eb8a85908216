package propagation_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/internal/fleet/propagation"
	"github.com/graft-fleet/graft/pkg/ownership"
)

func TestFrom(t *testing.T) {
	type kv = map[string]string
	const record = greenhouse.AnnotationPropagationRecord
	for name, tc := range map[string]struct {
		labelList, annotationList string
		labels, annotations       kv
	}{
		"nothing listed leaves no record": {labels: kv{}, annotations: kv{}},
		"a prefix takes only its own keys": {
			labelList: "a/*", labels: kv{"a/1": "x", "a/2": "y"}, annotations: kv{record: `{"labelKeys":["a/1","a/2"]}`}},
		"there is no other wildcard": {labelList: "*,a*", annotationList: "n/*", labels: kv{}, annotations: kv{}},
		"spaces, repeats and absent keys do no harm": {
			labelList: " ab/1 ,\nab/1,,gone", annotationList: "n/1",
			labels: kv{"ab/1": "z"}, annotations: kv{"n/1": "", record: `{"labelKeys":["ab/1"],"annotationKeys":["n/1"]}`}},
		"records never travel": {annotationList: record + "," + ownership.LastAppliedAnnotation, labels: kv{}, annotations: kv{}},
	} {
		t.Run(name, func(t *testing.T) {
			labels, annotations := propagation.From(&metav1.ObjectMeta{
				Labels: kv{"a/1": "x", "a/2": "y", "ab/1": "z"},
				Annotations: kv{
					greenhouse.AnnotationPropagateLabels: tc.labelList, greenhouse.AnnotationPropagateAnnotations: tc.annotationList,
					"n/1": "", record: "{}", ownership.LastAppliedAnnotation: "{}",
				},
			})
			if diff := cmp.Diff([]kv{tc.labels, tc.annotations}, []kv{labels, annotations}); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
