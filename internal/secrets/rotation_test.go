package secrets

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	onepassword "github.com/graft-fleet/graft/api/onepassword/v1"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func createdAt(created time.Time, id int, restarted string) client.Object {
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{UID: types.UID(fmt.Sprintf("%036d", id)), CreationTimestamp: metav1.NewTime(created)}}
	d.Spec.Template.Annotations = kv{onepassword.AnnotationLastRestarted: restarted}
	return d
}

func TestARotationStaysSmallAndMissesNoWorkload(t *testing.T) {
	for _, count := range []int{1, maxNewestUIDs, maxNewestUIDs + 1, 10000} {
		workloads := map[workloadKey]client.Object{}
		for i := range count {
			workloads[workloadKey{Name: fmt.Sprint(i)}] = createdAt(noon, i, "")
		}
		r := newRotation(noon, workloads)
		if size := len(encode(r)); size > 4096 {
			t.Errorf("%d workloads take %d bytes", count, size)
		}
		for key, workload := range workloads {
			if !r.isDue(workload) {
				t.Fatalf("workload %s of %d is not due", key.Name, count)
			}
		}
	}
}

func TestWhichWorkloadsAreDue(t *testing.T) {
	r := newRotation(noon.Add(time.Millisecond), map[workloadKey]client.Object{{}: createdAt(noon, 1, "")})
	for name, c := range map[string]struct {
		workload client.Object
		due      bool
	}{
		"an older one":                     {createdAt(noon.Add(-time.Second), 2, ""), true},
		"one made later in that second":    {createdAt(noon, 2, ""), false},
		"a newer one":                      {createdAt(noon.Add(time.Second), 2, ""), false},
		"one that rolled just before":      {createdAt(noon, 1, "2030-01-01T12:00:00Z"), true},
		"one that rolled for it":           {createdAt(noon, 1, "2030-01-01T12:00:00.001Z"), false},
		"one that rolled for a later one":  {createdAt(noon, 1, "2030-01-02T00:00:00+02:00"), false},
		"one with no time":                 {createdAt(noon, 1, "yesterday"), true},
		"one with a time past the horizon": {createdAt(noon, 1, "9999-12-31T23:59:59Z"), true},
	} {
		if got := r.isDue(c.workload); got != c.due {
			t.Errorf("%s: due is %t", name, got)
		}
	}
}

func TestAStampIsPastEveryTimeThatIsBelieved(t *testing.T) {
	for name, c := range map[string]struct {
		times []time.Time
		want  time.Duration
	}{
		"the past":             {[]time.Time{{}, noon.Add(-time.Hour)}, 0},
		"this moment":          {[]time.Time{noon}, time.Microsecond},
		"a clock that is fast": {[]time.Time{noon.Add(time.Hour), noon.Add(time.Minute)}, time.Hour + time.Microsecond},
		"the far future":       {[]time.Time{noon.Add(horizon)}, 0},
		"a horizon that moves": {[]time.Time{noon.Add(horizon), noon.Add(time.Hour)}, horizon + time.Microsecond},
	} {
		if got := stampPast(noon, c.times).Sub(noon); got != c.want {
			t.Errorf("%s: the stamp is %v ahead, want %v", name, got, c.want)
		}
	}
}
