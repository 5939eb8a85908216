package secrets

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	onepassword "github.com/graft-fleet/graft/api/onepassword/v1"
)

// rollout is one entry of graft.dev/pending-rollouts. The list is written together with the new data.
// A workload whose last-restarted is no longer After has rolled since, so no entry is acted on twice.
type rollout struct {
	Kind  string    `json:"kind"`
	Name  string    `json:"name"`
	UID   types.UID `json:"uid"`
	After string    `json:"after,omitempty"`
}

func pendingIn(secret *corev1.Secret) (pending []rollout) {
	_ = json.Unmarshal([]byte(secret.Annotations[onepassword.AnnotationPendingRollouts]), &pending) // An unreadable list is dropped.
	return slices.DeleteFunc(pending, func(p rollout) bool { return workloadKinds[p.Kind].object == nil })
}

// owedBy returns a stored Secret's list, unless another manager wrote it.
func owedBy(secret *corev1.Secret) []rollout {
	if pending := pendingIn(secret); len(pending) > 0 && keysOwnedBy(secret, Manager, annotationsField)[onepassword.AnnotationPendingRollouts] {
		return pending
	}
	return nil
}

// rolloutLock keeps a roll from falling between the reading of After and the write of the data.
func (r *reconciler) rolloutLock(namespace string) *sync.RWMutex {
	lock, _ := r.rolloutLocks.LoadOrStore(namespace, &sync.RWMutex{})
	return lock.(*sync.RWMutex)
}

// restartPolicy returns the test of whether a workload rolls for a Secret with that auto-restart annotation.
func (r *reconciler) restartPolicy(ctx context.Context, namespace, onSecret string) func(kind string, workload client.Object) (bool, error) {
	onNamespace := sync.OnceValues(func() (string, error) {
		var ns corev1.Namespace
		err := r.rt.Direct.Get(ctx, client.ObjectKey{Name: namespace}, &ns)
		if apierrors.IsForbidden(err) { // A missing right must not hold the data back.
			log.FromContext(ctx).Error(err, "read the namespace's auto-restart annotation, which counts as false")
			return "false", nil
		}
		return cmp.Or(ns.Annotations[onepassword.AnnotationAutoRestart], strconv.FormatBool(r.AutoRestart)), err
	})
	return func(kind string, workload client.Object) (rolls bool, err error) {
		own := workload.GetAnnotations()[onepassword.AnnotationAutoRestart]
		// The predecessor never rolled the other kinds, so no wider setting may start to.
		if asks, _ := parseBool(own); kind != kindDeployment && !asks {
			return false, nil
		}
		setting := cmp.Or(onSecret, own)
		if setting == "" {
			setting, err = onNamespace()
		}
		rolls, _ = parseBool(setting)
		return rolls, err
	}
}

func (r *reconciler) readWorkload(ctx context.Context, kind, namespace, name string) (client.Object, error) {
	workload := workloadKinds[kind].object.DeepCopyObject().(client.Object)
	return workload, r.rt.Direct.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, workload)
}

// planRollouts lists the workloads that are to roll for new data.
func (r *reconciler) planRollouts(ctx context.Context, key client.ObjectKey, onSecret string) (pending []rollout, err error) {
	rolls := r.restartPolicy(ctx, key.Namespace, onSecret)
	for kind := range workloadKinds {
		users, err := r.usersOf(ctx, key, kind)
		if err != nil {
			return nil, err
		}
		for _, user := range users {
			wanted, err := rolls(kind, user)
			if wanted && err == nil {
				// The cache may not have seen the last roll yet.
				if user, err = r.readWorkload(ctx, kind, key.Namespace, user.GetName()); err == nil {
					pending = append(pending, rollout{kind, user.GetName(), user.GetUID(), templateOf(user).Annotations[onepassword.AnnotationLastRestarted]})
				}
			}
			if client.IgnoreNotFound(err) != nil {
				return nil, fmt.Errorf("find the workloads to roll: %w", err)
			}
		}
	}
	slices.SortFunc(pending, func(a, b rollout) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
	return pending, nil
}

// patience is how long a rollout waits for another Secret of the workload whose sync fails.
const patience = 5 * time.Second

// errNotYet says that a rollout waits for a workload's other Secrets.
var errNotYet = errors.New("another Secret of the workload is being synced")

// rollOut rolls the pending workloads, and returns those that are still to do.
func (p *pass) rollOut(ctx context.Context) (left []rollout, err error) {
	rolls := p.restartPolicy(ctx, p.key.Namespace, p.live.Annotations[onepassword.AnnotationAutoRestart])
	var failures []error
	for _, each := range p.owed {
		err := p.awaitOtherSecrets(ctx, each)
		if err == nil {
			err = retry.RetryOnConflict(retry.DefaultRetry, func() error { return p.roll(ctx, each, rolls) })
		}
		if client.IgnoreNotFound(err) == nil {
			continue
		}
		if left = append(left, each); !errors.Is(err, errNotYet) {
			failures = append(failures, fmt.Errorf("roll %s %s: %w", each.Kind, each.Name, err))
		}
	}
	if len(left) > 0 && len(failures) == 0 {
		return left, errNotYet
	}
	return left, errors.Join(failures...)
}

// awaitOtherSecrets makes Secrets that change together cost one rollout: each of the workload's must
// have had a pass since this one changed. One that failed has a moment to try again.
func (p *pass) awaitOtherSecrets(ctx context.Context, target rollout) error {
	workload := workloadKinds[target.Kind].object.DeepCopyObject().(client.Object)
	if p.cache.Get(ctx, client.ObjectKey{Namespace: p.key.Namespace, Name: target.Name}, workload) != nil {
		return nil //nolint:nilerr // The API server is asked next.
	}
	var waiting error
	for _, name := range secretsUsedBy(workload) {
		key := client.ObjectKey{Namespace: p.key.Namespace, Name: name}
		sources, err := p.sourcesOf(ctx, key)
		if err != nil {
			return err
		}
		if key == p.key || len(p.staying(sources)) == 0 {
			continue
		}
		if passed, retrying := p.memory.of(key).passedSince(p.rotated); !passed {
			p.enqueue(key)
			waiting = errNotYet
		} else if retrying && time.Since(p.rotated) < patience {
			waiting = errNotYet
		}
	}
	return waiting
}

func (p *pass) roll(ctx context.Context, target rollout, rolls func(string, client.Object) (bool, error)) error {
	lock := p.rolloutLock(p.key.Namespace)
	lock.Lock()
	defer lock.Unlock()
	workload, err := p.readWorkload(ctx, target.Kind, p.key.Namespace, target.Name)
	if err != nil {
		return err
	}
	template := templateOf(workload)
	if workload.GetUID() != target.UID || template.Annotations[onepassword.AnnotationLastRestarted] != target.After || !slices.Contains(secretsUsedBy(workload), p.key.Name) {
		return nil
	}
	// Asked again, since the setting may have changed, and anyone can write under graft's manager.
	if wanted, err := rolls(target.Kind, workload); err != nil || !wanted {
		return err
	}
	at := time.Now().Truncate(time.Second)
	if last, err := time.Parse(time.RFC3339, target.After); err == nil && !at.After(last) {
		at = last.Add(time.Second)
	}
	if _, err := p.applier.Edit(ctx, workload, func() {
		metav1.SetMetaDataAnnotation(&template.ObjectMeta, onepassword.AnnotationLastRestarted, at.UTC().Format(time.RFC3339))
	}); err != nil {
		return err
	}
	rolloutsTotal.Inc()
	p.events.Inform(workload, "Restarted", "Secret %s has new data from 1Password", p.key.Name)
	return nil
}
