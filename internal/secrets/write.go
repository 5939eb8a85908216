package secrets

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	onepassword "github.com/graft-fleet/graft/api/onepassword/v1"
	"github.com/graft-fleet/graft/internal/controller"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// write makes the Secret hold next, or keep its data if that is nil.
func (p *pass) write(ctx context.Context, next *content) error {
	if next != nil && p.good != nil && !next.sameData(p.good) {
		p.adoptRotation() // An operator that ran beside this one may have written the new data, and died.
	}
	want, left, err := p.wantSecret(ctx, next)
	if err != nil {
		return err
	}
	intent := apply.Intent{Object: want, Force: true, IfUnchanged: true}
	change := apply.Change{Action: apply.Created}
	if apply.Exists(p.live) {
		intent.Adopt = adoptions(p.live, want, p.owners, left, next)
		if change, err = p.applier.Plan(p.live, intent); err != nil {
			return err
		}
	}
	if p.needsWrite(change, next) {
		if err := p.confirmOwners(ctx); err != nil {
			return err
		}
		if p.rotates(change, next) {
			err = p.rotate(ctx, want, intent, &restartPolicy{onSecret: p.autoRestartAfter(change, want)})
		} else {
			err = p.send(ctx, want, intent)
		}
		if err != nil {
			return err
		}
		p.unconfirmed = time.Time{}
	}
	if next != nil && next != p.good {
		p.good, p.goodAt = next, p.forcedAt
	}
	return nil
}

// rotate writes new data together with the record of its rollout, and starts that.
func (p *pass) rotate(ctx context.Context, want *corev1.Secret, intent apply.Intent, policy *restartPolicy) error {
	workloads, err := p.willingUsers(ctx, policy)
	if err != nil {
		return err
	}
	planned := p.planRotation(workloads)
	setRotation(want, planned)
	if err := p.send(ctx, want, intent); err != nil {
		return err
	}
	if p.owed = planned; planned == nil {
		p.ledger.close(p.key)
	} else {
		p.ledger.open(p.key, planned, policy, workloads)
	}
	return nil
}

// wantSecret returns graft's part of the Secret, and the metadata that stays behind on its OnePasswordItem.
func (p *pass) wantSecret(ctx context.Context, next *content) (want *corev1.Secret, left metav1.ObjectMeta, err error) {
	first := p.owners[0]
	want = &corev1.Secret{Type: cmp.Or(p.live.Type, first.secretType())}
	if first.item != nil {
		if want.ObjectMeta, left, err = sortMetadata(p.rt.Rules, first.item, p.CopyAnnotations); err != nil {
			return nil, left, err
		}
	} else {
		want.Annotations = map[string]string{onepassword.AnnotationItemName: p.leader.itemName}
	}
	want.Namespace, want.Name = p.key.Namespace, p.key.Name
	if want.Annotations == nil {
		want.Annotations = map[string]string{}
	}
	if next != nil {
		want.Data = next.data
		maps.Copy(want.Annotations, next.marks())
	} else {
		keepData(want, p.live)
	}
	setRotation(want, p.owed)
	want.OwnerReferences, err = p.wantOwners(ctx)
	return want, left, err
}

// wantOwners returns the sources, and any Deployment that was one and still uses the Secret.
func (p *pass) wantOwners(ctx context.Context) (refs []metav1.OwnerReference, err error) {
	listed := map[types.UID]bool{}
	for _, s := range p.owners {
		refs, listed[s.GetUID()] = append(refs, s.reference()), true
	}
	for _, ref := range p.live.OwnerReferences {
		if ref.Kind != kindDeployment || listed[ref.UID] {
			continue
		}
		former := &appsv1.Deployment{}
		if err := p.cache.Get(ctx, client.ObjectKey{Namespace: p.key.Namespace, Name: ref.Name}, former); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		if former.UID == ref.UID && former.DeletionTimestamp == nil && slices.Contains(secretsUsedBy(former), p.key.Name) {
			refs = append(refs, ref)
		}
	}
	return refs, nil
}

// keepData carries over the data and marks that an apply would otherwise remove. It claims nothing that
// someone has edited, so that the edit is still seen as one.
func keepData(want, live *corev1.Secret) {
	managers := []string{Manager}
	if writtenByPredecessor(live) {
		managers = append(managers, ownership.ManagerOnePassword)
	}
	want.Data = map[string][]byte{}
	for _, manager := range managers {
		data, annotations := keysOwnedBy(live, manager, dataField), keysOwnedBy(live, manager, annotationsField)
		for key, value := range live.Data {
			if data[key] {
				want.Data[key] = append([]byte{}, value...)
			}
		}
		for _, key := range markKeys {
			// The record does not describe what the predecessor wrote after it.
			if value, found := live.Annotations[key]; found && annotations[key] && (key != onepassword.AnnotationSynced || len(managers) == 1) {
				want.Annotations[key] = value
			}
		}
	}
}

// needsWrite is false if all that is left is to claim what the creation wrote, which the next change does anyway.
func (p *pass) needsWrite(change apply.Change, next *content) bool {
	return change.ChangesValues() || writtenByPredecessor(p.live) ||
		(next != nil && slices.ContainsFunc(change.Fields, func(f apply.FieldChange) bool { return f.Op == apply.OpClaim }))
}

// rotates reports whether a write brings other data than the workloads were given. Undoing an edit does not.
func (p *pass) rotates(change apply.Change, next *content) bool {
	changesData := slices.ContainsFunc(change.Fields, func(f apply.FieldChange) bool { return f.ChangesValue() && f.Path.HasPrefix(dataField) })
	switch {
	case next == nil || p.ignored || (apply.Exists(p.live) && !changesData):
		return false
	case p.good != nil:
		return !next.sameData(p.good)
	case !apply.Exists(p.live):
		// Only a status says what the Secret held. A needless rollout does less harm than a revoked password.
		item := p.owners[0].item
		return item != nil && item.Status.ItemPath != "" && !next.isIn(item.Status)
	}
	r, recorded := recordOf(p.live)
	same := recorded && r.Revision == next.revision && r.EmptyValues == next.emptyValues && p.live.Annotations[onepassword.AnnotationItemPath] == next.path
	return changesData && !same
}

// autoRestartAfter returns the Secret's auto-restart annotation as it will be after a change.
func (p *pass) autoRestartAfter(change apply.Change, want *corev1.Secret) string {
	const key = onepassword.AnnotationAutoRestart
	if slices.ContainsFunc(change.Fields, func(f apply.FieldChange) bool {
		return f.Op == apply.OpRemove && f.Path.HasPrefix(apply.Annotation(key))
	}) {
		return ""
	}
	return cmp.Or(want.Annotations[key], p.live.Annotations[key])
}

// confirmOwners asks the API server before it undoes what the garbage collector may have done: removed
// the Secret with its owner, or orphaned it.
func (p *pass) confirmOwners(ctx context.Context) error {
	if !apply.Exists(p.live) && !p.vanished {
		return nil
	}
	for _, s := range p.owners {
		if s.owns(p.live) {
			continue
		}
		current, err := p.reread(ctx, s.Object)
		if client.IgnoreNotFound(err) != nil {
			return err
		}
		if err != nil || current.GetUID() != s.GetUID() || current.GetDeletionTimestamp() != nil {
			return errOutdated
		}
	}
	return nil
}

func (p *pass) send(ctx context.Context, want *corev1.Secret, intent apply.Intent) (err error) {
	var change apply.Change
	answer := p.live.DeepCopy()
	if apply.Exists(p.live) {
		change, err = p.applier.Apply(withoutWarnings(ctx), answer, intent)
	} else {
		answer = want.DeepCopy()
		change, err = p.applier.Create(withoutWarnings(ctx), answer)
	}
	if err != nil {
		return withoutValues(err, want.Data, p.live.Data)
	}
	p.live = answer
	log.FromContext(ctx).V(1).Info("wrote the Secret", "change", change.String())
	return nil
}

// withoutWarnings keeps the server's warnings out of the log, since an admission policy's may quote a value.
func withoutWarnings(ctx context.Context) context.Context {
	return log.IntoContext(ctx, log.Log.WithSink(log.NullLogSink{}))
}

// withoutValues masks the values that a refusal quotes.
func withoutValues(err error, data ...map[string][]byte) error {
	if controller.IsStale(err) || errors.As(err, new(*apply.FightError)) {
		return err
	}
	if text := apply.MaskValues(err.Error(), data...); text != err.Error() {
		return errors.New(text)
	}
	return err
}
