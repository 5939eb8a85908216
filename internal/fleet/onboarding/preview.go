package onboarding

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
	"github.com/graft-fleet/graft/internal/controller"
	"github.com/graft-fleet/graft/internal/fleet/onboarding/gardener"
	"github.com/graft-fleet/graft/internal/fleet/remote"
	"github.com/graft-fleet/graft/internal/scheme"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// Action is what the controller would do about a Shoot.
type Action string

// The actions.
const (
	Onboard   Action = "onboard"
	Update    Action = "update"
	Unchanged Action = "unchanged"
	// Exclude leaves a Shoot out. One that has a Secret keeps it.
	Exclude  Action = "exclude"
	Conflict Action = "conflict"
	// Blocked is for a selected Shoot that lacks something, such as its address.
	Blocked  Action = "blocked"
	Offboard Action = "offboard"
)

// ShootPreview is what would happen to one Shoot.
type ShootPreview struct {
	// Namespace is in the garden.
	Namespace string `json:"namespace"`
	Shoot     string `json:"shoot"`
	// Cluster is the name of the Secret and the Cluster.
	Cluster string `json:"cluster"`
	Action  Action `json:"action"`
	Reason  string `json:"reason,omitempty"`
	// Steps are those in the garden and in the Shoot, in words.
	Steps []string `json:"steps,omitempty"`
	// Change is that of the Secret. Its Action is empty if the Shoot has no Secret and gets none.
	Change apply.Change `json:"change,omitzero"`
	// Secret is the Shoot's Secret afterwards, with its data. It is nil if there is none, or if it is left alone.
	Secret *corev1.Secret `json:"-"`
}

// Preview returns what the controller would do for a CareInstruction, sorted by Cluster name. It writes nothing.
// The CareInstruction need not exist. A fault that would keep it from being Ready is returned as an error.
func Preview(ctx context.Context, hub client.Reader, pool *remote.Pool, rules *ownership.Catalogue, ci *shootgrafter.CareInstruction) ([]ShootPreview, error) {
	trust, _, err := readTrust(ctx, hub, ci)
	if err != nil {
		return nil, err
	}
	in := newInstruction(ci, trust, nil, rules)
	if problem := cmp.Or(strings.Join(in.problems(), "; "), trust.problem); problem != "" {
		return nil, errors.New(problem)
	}
	defer func() {
		for _, project := range in.projects {
			project.Close()
		}
	}()
	if err := in.loadGarden(ctx, hub, pool, ci); err != nil {
		return nil, err
	}
	observations, err := observeAll(ctx, hub, in)
	if err != nil {
		return nil, err
	}
	previews := make([][]ShootPreview, len(observations))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(controller.DefaultConcurrency)
	for i, o := range observations {
		group.Go(func() (err error) {
			previews[i], err = in.preview(ctx, hub, o)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.Concat(previews...), nil
}

func (in *instruction) loadGarden(ctx context.Context, hub client.Reader, pool *remote.Pool, ci *shootgrafter.CareInstruction) error {
	namespaces, err := gardenNamespaces(&ci.Spec)
	if err != nil {
		return err
	}
	kubeconfig, err := gardenKubeconfig(ctx, hub, func(ctx context.Context, key client.ObjectKey) (*greenhouse.Cluster, error) {
		return getCluster(ctx, hub, key)
	}, ci)
	if err != nil {
		return err
	}
	for _, namespace := range namespaces {
		project, err := gardener.Open(pool, kubeconfig, namespace)
		if err != nil {
			credential, field, _ := credentialSource(&ci.Spec)
			return fmt.Errorf("%s: Secret %q: %w", field, credential.Name, err)
		}
		in.projects = append(in.projects, project)
		if err := project.Load(ctx); err != nil {
			return fmt.Errorf("garden namespace %s cannot be read: %w", namespace, err)
		}
	}
	return nil
}

// observeAll reads the hub with two lists, and returns an observation for each Shoot and each owned Secret.
func observeAll(ctx context.Context, hub client.Reader, in *instruction) ([]*observation, error) {
	var secrets corev1.SecretList
	if err := hub.List(ctx, &secrets, client.InNamespace(in.Namespace), client.MatchingFields{"type": greenhouse.SecretTypeOIDC}); err != nil {
		return nil, fmt.Errorf("list the cluster Secrets: %w", err)
	}
	var clusters greenhouse.ClusterList
	if err := hub.List(ctx, &clusters, client.InNamespace(in.Namespace)); err != nil && !apimeta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("list the Clusters: %w", err)
	}
	byName, now := map[string]*observation{}, time.Now()
	for _, name := range in.clusterNames() {
		byName[name] = &observation{name: name, secret: &corev1.Secret{}, now: now}
	}
	for i := range secrets.Items {
		if secret := &secrets.Items[i]; byName[secret.Name] != nil || ownerOf(secret) == in.Name {
			byName[secret.Name] = &observation{name: secret.Name, secret: secret, now: now}
		}
	}
	for i := range clusters.Items {
		if o := byName[clusters.Items[i].Name]; o != nil {
			o.cluster = &clusters.Items[i]
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *observation) int { return cmp.Compare(a.name, b.name) }), nil
}

func (in *instruction) preview(ctx context.Context, hub client.Reader, o *observation) ([]ShootPreview, error) {
	d := in.decide(*o)
	if d.secret != nil && !apply.Exists(o.secret) {
		// The list has missed a Secret of another type.
		if err := hub.Get(ctx, client.ObjectKey{Namespace: in.Namespace, Name: o.name}, o.secret); err == nil {
			d = in.decide(*o)
		} else if !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("read Secret %q: %w", o.name, err)
		}
	}
	actions := map[standing]Action{served: Unchanged, excluded: Exclude, blocked: Blocked, inConflict: Conflict, gone: Offboard}
	previews := make([]ShootPreview, len(d.verdicts))
	for i, v := range d.verdicts {
		previews[i] = ShootPreview{Namespace: v.shoot.Namespace, Shoot: v.shoot.Name, Cluster: o.name, Action: actions[v.standing], Reason: joinRemarks(v.remarks)}
	}
	if shoot := d.tasks.offboard; shoot != (origin{}) {
		if err := d.tasks.project.ConfirmGone(ctx, shoot.Garden, shoot.Name, shoot.UID); err != nil {
			return nil, fmt.Errorf("confirm that Shoot %s is gone: %w", shoot.key(), err)
		}
		previews[0].Change = apply.Change{Object: apply.Ref{Kind: "Secret", Namespace: in.Namespace, Name: o.name}, Action: apply.Deleted}
	}
	if d.secret == nil {
		return previews, nil
	}
	return previews, previews[0].fill(o.secret, d)
}

func (p *ShootPreview) fill(live *corev1.Secret, d decision) (err error) {
	if p.Change, err = apply.Plan(scheme.Get(), Manager, live, d.secret.intent()); err != nil {
		return err
	}
	p.Secret = d.secret.after(live, p.Change)
	if _, had := live.Data[greenhouse.SecretKeyHubKubeconfig]; had && d.secret.moves(live) {
		p.Change.Fields = append(p.Change.Fields, apply.FieldChange{Path: apply.Field("data", greenhouse.SecretKeyHubKubeconfig), Op: apply.OpRemove, Old: apply.Masked})
	}
	switch {
	case p.Change.Action == apply.Created:
		p.Action = Onboard
	case !needsWrite(p.Change):
		p.Change.Action = apply.Unchanged
	case p.Action == Unchanged:
		p.Action = Update
	}
	// What only passes between graft's own two entries in managedFields is no news to a reader.
	p.Change.Fields = slices.DeleteFunc(p.Change.Fields, isOwnClaim)
	p.Change.Adopted = p.Change.Adopted && slices.ContainsFunc(d.secret.adopt, func(a apply.Adoption) bool { return !slices.Contains(a.Managers, Manager) })
	if d.tasks.trust != "" {
		p.Steps = append(p.Steps, "update the Shoot's issuers, and have Gardener reconcile it")
	}
	if d.tasks.bind && d.tasks.subject != "" {
		p.Steps = append(p.Steps, "make sure that "+d.tasks.subject+" is bound to cluster-admin")
	} else if d.tasks.bind {
		p.Steps = append(p.Steps, "withdraw the hub's user from "+bindingName)
	}
	return nil
}

// after returns the Secret that a planned change would leave.
func (w *wantedSecret) after(live *corev1.Secret, change apply.Change) *corev1.Secret {
	secret := live.DeepCopy()
	if w.moves(live) {
		w.move(secret)
	}
	secret.Namespace, secret.Name, secret.Type = w.namespace, w.name, greenhouse.SecretTypeOIDC
	secret.Labels, secret.Annotations = overlay(secret.Labels, w.labels), overlay(secret.Annotations, w.annotations)
	secret.Data = overlay(secret.Data, map[string][]byte{greenhouse.SecretKeyCA: w.ca})
	for _, field := range change.Fields {
		switch key := field.Path.Name(); {
		case field.Op != apply.OpRemove:
		case field.Path.HasPrefix(apply.Label(key)):
			delete(secret.Labels, key)
		case field.Path.HasPrefix(apply.Annotation(key)):
			delete(secret.Annotations, key)
		}
	}
	return secret
}
