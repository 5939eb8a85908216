package onboarding

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
	"github.com/graft-fleet/graft/internal/fleet/onboarding/gardener"
)

func TestExpression(t *testing.T) {
	shoot := &gardener.Shoot{}
	if err := json.Unmarshal([]byte(`{"metadata":{"name":"web"},"spec":{"new":"x","provider":{"workers":[{"maximum":3}]}}}`), shoot); err != nil {
		t.Fatal(err)
	}
	costly := strings.Repeat("[0,1,2,3,4,5,6,7,8,9].all(i, ", 9) + "true" + strings.Repeat(")", 9)
	for name, tc := range map[string]struct{ expression, want string }{
		"a blank one selects":       {" \n", ""},
		"any field can be read":     {`object.spec.new == "x" && object.kind == "Shoot"`, ""},
		"numbers are doubles":       {`type(object.spec.provider.workers[0].maximum) == double`, ""},
		"and compare with integers": {`object.spec.provider.workers.exists(w, w.maximum > 2 && w.maximum == 3)`, ""},
		"false excludes":            {`object.metadata.name == "api"`, "filtered out by CEL expression"},
		"a missing field excludes":  {`object.spec.purpose == "x"`, "CEL evaluation failed: no such key: purpose"},
		"a string result excludes":  {`object.metadata.name`, "CEL evaluation failed: the result is of type string, not bool"},
		"a constant is checked":     {`1`, "CEL evaluation failed: the result is of type int, not bool"},
		"a costly one is cut short": {costly, "CEL evaluation failed: the expression passes the cost limit of 100000"},
	} {
		t.Run(name, func(t *testing.T) {
			got := newSelector(&shootgrafter.ShootSelector{Expression: tc.expression}).choose(shoot)
			if got.why.text != tc.want || got.selected != (tc.want == "") {
				t.Errorf("got %+v, want %q", got, tc.want)
			}
		})
	}
}

func TestClusterNameLeadsBackToItsShoot(t *testing.T) {
	shoot := types.NamespacedName{Namespace: "garden-a", Name: "a-b"}
	for template, want := range map[string]string{
		"": "a-b", "{namespace}-{shoot}": "garden-a-a-b", "{shoot}.{namespace}": "a-b.garden-a", "x{shoot}-{shoot}y": "xa-b-a-by",
	} {
		names := newNameTemplate(template)
		if got := names.render(shoot); got != want || names.shootName(shoot.Namespace, got) != shoot.Name {
			t.Errorf("%q gives %q, and back %q", template, got, names.shootName(shoot.Namespace, got))
		}
		if got := names.shootName(shoot.Namespace, "z"); template != "" && got != "" {
			t.Errorf("%q takes an unrelated name for Shoot %q", template, got)
		}
	}
}

func TestStatusOfAHugeFleetFitsAndKeepsTheFailures(t *testing.T) {
	for name, tc := range map[string]struct {
		shoots, failEvery int
		complete          bool
	}{
		"ten thousand long failures are all listed": {10_000, 1, true},
		"beyond the limit, the healthy are omitted": {40_000, 100, false},
	} {
		t.Run(name, func(t *testing.T) {
			outcomes := map[string]outcome{}
			for i := range tc.shoots {
				outcomes[fmt.Sprintf("s-%05d", i)] = outcome{
					verdicts: []verdict{{matchesLabels: true}}, ownsCluster: true, ready: i%tc.failEvery != 0, notReady: strings.Repeat(`no route to "host" `, 100),
				}
			}
			status, _ := statusOf(shootgrafter.CareInstructionStatus{}, &instruction{selector: newSelector(nil)}, gardenView{synced: 1}, outcomes)
			encoded, err := json.Marshal(status)
			if err != nil || len(encoded) > 1<<20 {
				t.Errorf("the status has %d bytes (error: %v)", len(encoded), err)
			}
			failures := strings.Count(string(encoded), `"Failed"`)
			if failures != tc.shoots/tc.failEvery || status.FailedClusters != failures || status.TotalTargetShootCount != tc.shoots {
				t.Errorf("%d failures are listed and %d counted, of %d Shoots", failures, status.FailedClusters, status.TotalTargetShootCount)
			}
			message := status.StatusConditions.Get(shootgrafter.ShootsReconciled).Message
			if complete := len(status.Shoots) == tc.shoots; complete != tc.complete || complete == strings.Contains(message, "omits") {
				t.Errorf("%d entries, with the message %q", len(status.Shoots), message)
			}
		})
	}
}

func TestDeniedClusterIsRecheckedAtGrowingIntervals(t *testing.T) {
	start := time.Unix(0, 0)
	cluster := &greenhouse.Cluster{}
	cluster.Status.StatusConditions.Conditions = []meta.Condition{{Type: greenhouse.PermissionsVerified, Status: metav1.ConditionFalse, LastTransitionTime: metav1.NewTime(start)}}
	now, last := start, ""
	for _, want := range []time.Duration{1, 2, 4, 8} {
		name, next := lossOfAccess(cluster, now)
		if now = now.Add(next); name == last || now.Sub(start) != want*time.Minute {
			t.Errorf("loss %q after %q lasts until %s", name, last, now.Sub(start))
		}
		last = name
	}
	cluster.Status.StatusConditions.Conditions = []meta.Condition{meta.False(meta.Ready, "", ""), meta.False(greenhouse.KubeConfigValid, "", "")}
	if name, _ := lossOfAccess(cluster, now); name != "" {
		t.Errorf("an unreachable Cluster counts as a lost binding: %q", name)
	}
}
