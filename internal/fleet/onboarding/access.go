package onboarding

import (
	"fmt"
	"math/bits"
	"slices"
	"time"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
	"github.com/graft-fleet/graft/internal/fleet/onboarding/gardener"
	"github.com/graft-fleet/graft/internal/fleet/onboarding/issuers"
)

// tasks are the steps of a decision that need the garden or the Shoot to answer. Equal values mean the same work.
type tasks struct {
	project *gardener.Project
	// offboard is the Shoot whose Secret goes, if the garden confirms that it is gone.
	offboard origin

	shoot origin
	// trust is set if the issuers need work. It names the versions that this follows from.
	trust string
	// bind makes the binding hold subject, and no other of the recorded ones. subject may be empty.
	bind    bool
	subject string
	// restore means that the binding is only suspected, because of loss.
	restore bool
	loss    string
	// endpoint makes a new address or CA new work.
	endpoint string
	// reconcile is the version of a Cluster that asks for a reconcile of its Shoot.
	reconcile string
}

func (t tasks) any() bool {
	return t.offboard != origin{} || t.trust != "" || t.bind || t.reconcile != ""
}

// planAccess works out what the hub's access to a Shoot lacks. It returns the record that the Secret must have first.
func (in *instruction) planAccess(o observation, c *candidate, t *tasks) (access, []remark) {
	var record access
	if recorded, _ := originOf(o.secret); recorded.UID == c.shoot.UID {
		record = readRecord[access](o.secret, shootgrafter.AnnotationShootAccess)
	}
	if p := o.progress; p != nil && p.secret == o.secret.UID && p.shoot == c.shoot.UID {
		record = p.access
	}
	record.Bound = record.Bound && !o.recheck

	*t = tasks{project: c.project, shoot: origin{Namespace: c.shoot.Namespace, Name: c.shoot.Name, UID: c.shoot.UID}}
	if o.cluster != nil && o.cluster.Annotations[shootgrafter.AnnotationReconcile] == "true" {
		t.reconcile = o.cluster.ResourceVersion
	}
	if len(dormancy(c.shoot)) > 0 {
		return record, nil
	}
	remarks := in.planTrust(c, &record, t)
	if _, incomplete := c.missing(); !incomplete {
		remarks = append(remarks, in.planBinding(o, c, &record, t)...)
	}
	return record, remarks
}

func (in *instruction) planBinding(o observation, c *candidate, record *access, t *tasks) (remarks []remark) {
	// A Shoot that is no longer selected keeps the access that it has, and gains none.
	if enabled := in.spec.EnableRBAC == nil || *in.spec.EnableRBAC; enabled && (c.selected || len(record.Subjects) > 0) {
		if in.trust.problem != "" {
			return nil // The user name is not known, and planTrust has said why.
		}
		prefix, err := issuers.UsernamePrefix(in.trust.issuers)
		if err != nil {
			return []remark{{reasonRBACOperationFailed, fmt.Sprintf("spec.authenticationConfigMapName: %v, or set spec.enableRBAC to false", err)}}
		}
		t.subject = fmt.Sprintf("%ssystem:serviceaccount:%s:%s", prefix, in.Namespace, o.name)
		if !slices.Contains(record.Subjects, t.subject) {
			record.Subjects, record.Bound = append(slices.Clone(record.Subjects), t.subject), false
		}
		if in.spec.AuthenticationConfigMapName == "" && !isReady(o.cluster) {
			remarks = prefixMismatch(c)
		}
	}
	if len(record.Subjects) == 0 {
		return nil
	}
	t.loss, _ = lossOfAccess(o.cluster, o.now)
	t.bind = !record.Bound || t.reconcile != "" || !slices.Equal(record.Subjects, []string{t.subject})
	if !t.bind && t.loss != "" && t.loss != record.Checked {
		t.bind, t.restore = true, true
	}
	if t.bind {
		t.endpoint = c.shoot.URL + c.project.CA(c.shoot.Name)
	}
	return remarks
}

// prefixMismatch reports a Shoot whose own configuration gives the hub's tokens another name than the bound one.
// That name is not bound instead, since the issuer may be another hub's.
func prefixMismatch(c *candidate) []remark {
	configMap := c.project.ConfigMap(c.shoot.AuthenticationConfigMap)
	if configMap == nil {
		return nil
	}
	list, _ := issuers.Parse(configMap.Data[gardener.KeyAuthentication]) // Gardener has validated it.
	if prefix, err := issuers.UsernamePrefix(list); err == nil && prefix != issuers.DefaultPrefix {
		return []remark{{text: fmt.Sprintf("the Shoot's ConfigMap %s has the username prefix %q, and the binding has %q; name the hub's issuer in spec.authenticationConfigMapName",
			configMap.Name, prefix, issuers.DefaultPrefix)}}
	}
	return nil
}

// lossOfAccess names the present failure of a Cluster, if a missing binding could explain it.
// While permission is denied the name changes after 1, 2, 4 and more minutes, and next says when.
func lossOfAccess(cluster *greenhouse.Cluster, now time.Time) (name string, next time.Duration) {
	if cluster == nil || cluster.DeletionTimestamp != nil {
		return "", 0
	}
	conditions := &cluster.Status.StatusConditions
	if denied := conditions.Get(greenhouse.PermissionsVerified); denied.IsFalse() {
		since := denied.LastTransitionTime.UTC()
		elapsed := max(now.Sub(since), 0)
		round := bits.Len64(uint64(elapsed / time.Minute))
		return fmt.Sprintf("%s/%d", since.Format(time.RFC3339), round), max(time.Minute<<round-elapsed, time.Second)
	}
	if ready := conditions.Get(meta.Ready); ready.IsFalse() && !conditions.Get(greenhouse.KubeConfigValid).IsFalse() {
		return ready.LastTransitionTime.UTC().Format(time.RFC3339), 0
	}
	return "", 0
}
