package onboarding

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
	"github.com/graft-fleet/graft/internal/fleet/onboarding/gardener"
	"github.com/graft-fleet/graft/internal/fleet/remote"
	"github.com/graft-fleet/graft/internal/parallel"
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

// Previewer says what the controller would do, and writes nothing. It reads each garden namespace once. The caller must Close it.
type Previewer struct {
	// Hub is asked for each Secret and Cluster by name, so it should remember what it has listed.
	Hub         client.Reader
	Pool        *remote.Pool
	Rules       *ownership.Catalogue
	Concurrency int

	loaded map[projectKey]loadedProject
}

type projectKey struct{ kubeconfig, namespace string }

type loadedProject struct {
	*gardener.Project
	err error
}

// Close ends the connections to gardens.
func (p *Previewer) Close() {
	for _, project := range p.loaded {
		project.Close()
	}
}

// Preview returns a CareInstruction's Shoots, sorted by Cluster name. The CareInstruction need not exist.
// A fault that would keep it from being Ready is returned as an error.
func (p *Previewer) Preview(ctx context.Context, ci *shootgrafter.CareInstruction) ([]ShootPreview, error) {
	trust, _, err := readTrust(ctx, p.Hub, ci)
	if err != nil {
		return nil, err
	}
	in := newInstruction(ci, trust, nil, p.Rules)
	if problem := cmp.Or(strings.Join(in.problems(), "; "), trust.problem); problem != "" {
		return nil, errors.New(problem)
	}
	if in.projects, err = p.projectsOf(ctx, ci); err != nil {
		return nil, err
	}
	names, err := in.ownedNames(ctx, p.Hub, p.Hub, client.MatchingFields{"type": greenhouse.SecretTypeOIDC})
	hasClusters := !apimeta.IsNoMatchError(err) && !apierrors.IsNotFound(err)
	if err != nil && hasClusters {
		return nil, fmt.Errorf("list the cluster Secrets and Clusters: %w", err)
	}
	names = slices.Compact(slices.Sorted(slices.Values(append(names, in.clusterNames()...))))
	now := time.Now()
	previews, err := parallel.Map(names, p.Concurrency, func(name string) (_ []ShootPreview, err error) {
		o, key := observation{name: name, secret: &corev1.Secret{}, now: now}, client.ObjectKey{Namespace: in.Namespace, Name: name}
		// No request can name what is no name, and the decision then says so.
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			return in.preview(ctx, o)
		}
		if err = client.IgnoreNotFound(p.Hub.Get(ctx, key, o.secret)); err == nil && hasClusters {
			o.cluster, err = getCluster(ctx, p.Hub, key)
		}
		if err != nil {
			return nil, fmt.Errorf("read the Secret and Cluster %q: %w", name, err)
		}
		return in.preview(ctx, o)
	})
	if err != nil {
		return nil, err
	}
	return slices.Concat(previews...), nil
}

func (p *Previewer) projectsOf(ctx context.Context, ci *shootgrafter.CareInstruction) (projects []*gardener.Project, err error) {
	namespaces, err := gardenNamespaces(&ci.Spec)
	if err != nil {
		return nil, err
	}
	kubeconfig, err := gardenKubeconfig(ctx, p.Hub, func(ctx context.Context, key client.ObjectKey) (*greenhouse.Cluster, error) {
		return getCluster(ctx, p.Hub, key)
	}, ci)
	if err != nil {
		return nil, err
	}
	if p.loaded == nil {
		p.loaded = map[projectKey]loadedProject{}
	}
	for _, namespace := range namespaces {
		key := projectKey{string(kubeconfig), namespace}
		if _, known := p.loaded[key]; !known {
			project, err := gardener.Open(p.Pool, kubeconfig, namespace)
			if err != nil {
				credential, field, _ := credentialSource(&ci.Spec)
				return nil, fmt.Errorf("%s: Secret %q: %w", field, credential.Name, err)
			}
			p.loaded[key] = loadedProject{project, project.Load(ctx)}
		}
		if err := p.loaded[key].err; err != nil {
			return nil, fmt.Errorf("garden namespace %s cannot be read: %w", namespace, err)
		}
		projects = append(projects, p.loaded[key].Project)
	}
	return projects, nil
}

func (in *instruction) preview(ctx context.Context, o observation) ([]ShootPreview, error) {
	d := in.decide(o)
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
