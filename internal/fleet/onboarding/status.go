package onboarding

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
)

const (
	// maxShootsBytes keeps status.shoots at about half of etcd's limit for an object.
	maxShootsBytes = 800 << 10
	// entryOverhead is the JSON around an entry's name and message.
	entryOverhead = len(`{"message":"","name":"","status":"Onboarded"},`)
)

// messageLimits are tried in turn, until all entries fit.
var messageLimits = []int{1024, 256, 64, 24}

// outcome is what the status needs to know of one name.
type outcome struct {
	undecided bool
	verdicts  []verdict
	// faults are those of the first verdict's tasks.
	faults             []remark
	ownsCluster, ready bool
	notReady           string
}

func outcomeOf(in *instruction, cluster *greenhouse.Cluster, d decision) outcome {
	result := outcome{undecided: d.undecided, verdicts: d.verdicts, ready: isReady(cluster)}
	switch {
	case cluster == nil:
		result.notReady = "waiting for the hub to create the Cluster"
	case !result.ready:
		result.notReady = cmp.Or(cluster.Status.StatusConditions.Get(meta.Ready).Message, "the Cluster is not Ready yet")
	}
	result.ownsCluster = cluster != nil && ownerOf(cluster) == in.Name
	return result
}

// row is an entry of status.shoots, with what events and metrics need.
type row struct {
	shootgrafter.ShootStatus
	shoot  types.NamespacedName
	faults []remark
	// whole is the message before it is shortened.
	whole   string
	omitted bool
}

// troubled is also true for a Ready Cluster whose Shoot lacks something that the spec asks for.
func (r *row) troubled() bool {
	return r.Status == shootgrafter.ShootFailed || slices.ContainsFunc(r.faults, func(f remark) bool { return f.warning != reasonCELFilterError })
}

func rowsOf(name string, o outcome) []row {
	rows := make([]row, len(o.verdicts))
	for i, v := range o.verdicts {
		r, remarks := &rows[i], v.remarks
		r.Name, r.Status, r.shoot = name, shootgrafter.ShootFailed, v.shoot
		if i == 0 {
			remarks = slices.Concat(remarks, o.faults)
		} else {
			r.Name = v.shoot.String()
		}
		switch {
		case v.standing == excluded, v.standing == gone && len(o.faults) == 0:
			r.Status = shootgrafter.ShootExcluded
		case v.standing == served && o.ready:
			r.Status = shootgrafter.ShootOnboarded
		case v.standing == served:
			remarks = append(slices.Clip(remarks), remark{text: o.notReady})
		}
		r.whole = joinRemarks(remarks)
		r.Message = r.whole
		for _, each := range remarks {
			if each.warning != "" {
				r.faults = append(r.faults, each)
			}
		}
	}
	return rows
}

func joinRemarks(remarks []remark) string {
	texts := make([]string, len(remarks))
	for i, each := range remarks {
		texts[i] = each.text
	}
	return strings.Join(texts, "; ")
}

// statusOf returns the next status. Without outcomes, what the last one says of Shoots stays.
func statusOf(last shootgrafter.CareInstructionStatus, in *instruction, view gardenView, outcomes map[string]outcome) (shootgrafter.CareInstructionStatus, []row) {
	status := *last.DeepCopy()
	conditions := &status.StatusConditions
	chain := []string{shootgrafter.GardenClusterAccessReady, shootgrafter.ShootControllerStarted, shootgrafter.ShootsReconciled}
	for _, conditionType := range chain {
		if conditions.Get(conditionType).Status == "" {
			conditions.Set(meta.Unknown(conditionType, "Unknown", ""))
		}
	}

	switch {
	case view.fault != nil:
		conditions.Set(meta.False(shootgrafter.GardenClusterAccessReady, "GardenClusterAccessError", view.fault.Error()))
	case view.readable():
		if conditions.Get(shootgrafter.GardenClusterAccessReady).IsFalse() && len(last.Shoots) > 0 {
			status.ShootControllerRestartCount++
		}
		conditions.Set(meta.True(shootgrafter.GardenClusterAccessReady, "GardenClusterAccessReady", ""))
	}
	switch problems := in.problems(); {
	case len(problems) > 0:
		conditions.Set(meta.False(shootgrafter.ShootControllerStarted, "ShootControllerError", strings.Join(problems, "; ")))
	case view.readable():
		conditions.Set(meta.True(shootgrafter.ShootControllerStarted, "Started", ""))
	case view.fault != nil:
		conditions.Set(meta.False(shootgrafter.ShootControllerStarted, "ShootControllerError", "the Shoots are not watched, since the garden cannot be read"))
	}
	var rows []row
	if outcomes != nil {
		rows = setShoots(&status, outcomes, view.unsynced > 0)
		conditions.Set(shootsReconciled(in, rows))
	}

	ready := meta.True(meta.Ready, "Ready", "")
	for _, conditionType := range slices.Backward(chain) {
		if c := conditions.Get(conditionType); !c.IsTrue() {
			ready = meta.False(meta.Ready, c.Reason, c.Message)
		}
	}
	conditions.Set(ready)
	return status, rows
}

// setShoots fills in the entries and counts. If a namespace could not be read, the last known entries stand in for it.
func setShoots(status *shootgrafter.CareInstructionStatus, outcomes map[string]outcome, partial bool) []row {
	var rows []row
	targets := 0
	status.CreatedClusters, status.FailedClusters = 0, 0
	for name, o := range outcomes {
		rows = append(rows, rowsOf(name, o)...)
		for _, v := range o.verdicts {
			if v.matchesLabels {
				targets++
			}
		}
		if o.ownsCluster {
			status.CreatedClusters++
		}
		if o.ownsCluster && !o.ready {
			status.FailedClusters++
		}
	}
	if partial {
		targets = max(targets, status.TotalTargetShootCount)
		for _, entry := range status.Shoots {
			if outcomes[entry.Name].undecided {
				rows = append(rows, row{ShootStatus: entry, whole: entry.Message})
			}
		}
	}
	slices.SortFunc(rows, func(a, b row) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Message, b.Message))
	})
	fit(rows)
	status.TotalTargetShootCount, status.Shoots = targets, nil
	for _, r := range rows {
		if !r.omitted {
			status.Shoots = append(status.Shoots, r.ShootStatus)
		}
	}
	return rows
}

// fit shortens the messages, and then omits entries, the untroubled ones first, until the list is small enough.
func fit(rows []row) {
	size := func(r *row) int { return entryOverhead + len(r.Name) + encodedLength(r.Message) }
	total := 0
	for _, limit := range messageLimits {
		total = 0
		for i := range rows {
			rows[i].Message = meta.Shorten(rows[i].Message, limit)
			total += size(&rows[i])
		}
		if total <= maxShootsBytes {
			return
		}
	}
	for _, troubled := range []bool{false, true} {
		for i := len(rows) - 1; i >= 0 && total > maxShootsBytes; i-- {
			if rows[i].troubled() == troubled {
				rows[i].omitted = true
				total -= size(&rows[i])
			}
		}
	}
}

// encodedLength is at least the length of a text in JSON.
func encodedLength(text string) int {
	length := len(text)
	for _, c := range text {
		if c == '"' || c == '\\' {
			length++
		} else if c < ' ' || c > '~' || strings.ContainsRune("<>&", c) {
			length += len(`\u0000`) - 1
		}
	}
	return length
}

func shootsReconciled(in *instruction, rows []row) meta.Condition {
	var first *row
	troubled, omitted := 0, 0
	for i := range rows {
		if rows[i].troubled() {
			troubled, first = troubled+1, cmp.Or(first, &rows[i])
		}
		if rows[i].omitted {
			omitted++
		}
	}
	var note string
	if omitted > 0 {
		note = " (status.shoots is full, and omits " + strconv.Itoa(omitted) + ")"
	}
	if problem := cmp.Or(in.selector.problem, in.trust.problem); problem != "" {
		return meta.False(shootgrafter.ShootsReconciled, "ShootsReconciledError", problem+note)
	}
	if first != nil {
		return meta.False(shootgrafter.ShootsReconciled, "ShootsReconciledError",
			fmt.Sprintf("%d of %d Shoots are not reconciled%s; %s: %s", troubled, len(rows), note, first.Name, first.whole))
	}
	return meta.True(shootgrafter.ShootsReconciled, "Reconciled", "all selected Shoots have a Ready Cluster"+note)
}
