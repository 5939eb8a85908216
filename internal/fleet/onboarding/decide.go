package onboarding

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
	"github.com/graft-fleet/graft/internal/fleet/onboarding/gardener"
	"github.com/graft-fleet/graft/pkg/apply"
)

// observation is what the hub has under one Cluster name.
type observation struct {
	name string
	// secret is empty, and cluster is nil, if there is none.
	secret  *corev1.Secret
	cluster *greenhouse.Cluster
	// progress, if it is for this Secret and Shoot, is newer than the Secret's record.
	progress *progress
	// recheck asks to distrust the record of the binding.
	recheck bool
	now     time.Time
}

// progress is what tasks have achieved, until the Secret records it.
type progress struct {
	secret, shoot types.UID
	access        access
}

// remark is something to tell the user about a Shoot. With a warning, which is an event's reason, it is a fault.
type remark struct{ warning, text string }

// standing is how a Shoot relates to the Secret of its name.
type standing int

const (
	served standing = iota
	excluded
	// blocked Shoots are selected, and lack something.
	blocked
	inConflict
	gone
)

// verdict is the decision for one Shoot.
type verdict struct {
	shoot         types.NamespacedName
	standing      standing
	matchesLabels bool
	remarks       []remark
}

// decision is all that follows for one Cluster name. It rests on caches alone.
type decision struct {
	// undecided means that the garden has not been read far enough.
	undecided bool
	// verdicts has the Shoot that the Secret is for first.
	verdicts []verdict
	// secret is nil if there is nothing to write.
	secret *wantedSecret
	tasks  tasks
}

// candidate is a Shoot that could have the name.
type candidate struct {
	project *gardener.Project
	shoot   *gardener.Shoot
	selection
}

func (in *instruction) candidate(project *gardener.Project, shoot *gardener.Shoot) *candidate {
	return &candidate{project: project, shoot: shoot, selection: in.selector.choose(shoot)}
}

func (c *candidate) wanted() bool { return c.selected && c.shoot.DeletionTimestamp == nil }

func (c *candidate) verdict(s standing, remarks ...remark) verdict {
	return verdict{shoot: c.shoot.Key(), standing: s, matchesLabels: c.matchesLabels, remarks: remarks}
}

// missing says what a Secret needs and the Shoot does not have yet.
func (c *candidate) missing() (remark, bool) {
	configMap := c.shoot.Name + gardener.CASuffix
	switch {
	case c.shoot.URL == "":
		return remark{reasonAPIServerURLMissing, "the Shoot has no external address in status.advertisedAddresses; it needs a DNS domain, and its creation must have got that far"}, true
	case !strings.HasPrefix(c.shoot.URL, "https://"):
		return remark{reasonAPIServerURLMissing, fmt.Sprintf("the Shoot's external address %q is not an https URL", c.shoot.URL)}, true
	case c.project.ConfigMap(configMap) == nil:
		return remark{reasonCAConfigMapFetchFailed, fmt.Sprintf("waiting for Gardener to create the CA ConfigMap %s", configMap)}, true
	case c.project.CA(c.shoot.Name) == "":
		return remark{reasonCADataMissing, fmt.Sprintf("waiting for Gardener to fill %s in the CA ConfigMap %s", gardener.KeyCA, configMap)}, true
	}
	return remark{}, false
}

// candidates returns the Shoots whose Cluster would have a name: the wanted ones first, then in the order of the spec.
func (in *instruction) candidates(name string) []*candidate {
	var wanted, others []*candidate
	for _, project := range in.projects {
		shoot := project.Shoot(in.names.shootName(project.Namespace, name))
		if shoot == nil || !project.Health().Synced {
			continue
		}
		if c := in.candidate(project, shoot); c.wanted() {
			wanted = append(wanted, c)
		} else {
			others = append(others, c)
		}
	}
	return append(wanted, others...)
}

// decide is the one place that says what happens to a name, for the controller and for previews.
func (in *instruction) decide(o observation) decision {
	candidates := in.candidates(o.name)
	if s, why := in.obstacle(o); why != "" {
		return decision{verdicts: turnAway(candidates, nil, s, why)}
	}
	var h holding
	switch recorded, known := originOf(o.secret); {
	case known:
		h = in.holdingByRecord(o, recorded)
	case apply.Exists(o.secret):
		h = in.holdingByEndpoint(o, candidates)
	case len(candidates) > 0 && candidates[0].wanted():
		h = holding{holder: candidates[0]}
	default:
		return decision{verdicts: turnAway(candidates, nil, excluded, "")}
	}

	var d decision
	switch {
	case h.undecided:
		return decision{undecided: true}
	case h.holder != nil:
		d = in.serve(o, h.holder)
		why := fmt.Sprintf("the name %q belongs to Shoot %s; set spec.clusterNameTemplate in a CareInstruction of its own", o.name, h.holder.shoot.Key())
		d.verdicts = append(d.verdicts, turnAway(candidates, h.holder, inConflict, why)...)
	case h.gone:
		d.tasks = tasks{project: in.project(h.origin.Namespace), offboard: h.origin}
		d.verdicts = append([]verdict{{shoot: h.origin.key(), standing: gone, remarks: []remark{{text: "the Shoot no longer exists"}}}},
			turnAway(candidates, nil, blocked, "waiting for the Secret of a deleted Shoot to go")...)
	default:
		d.verdicts = turnAway(candidates, nil, inConflict, h.stray)
		if len(d.verdicts) == 0 {
			shoot := cmp.Or(h.origin.key(), types.NamespacedName{Namespace: in.spec.GardenNamespace, Name: o.name})
			d.verdicts = []verdict{{shoot: shoot, standing: excluded, remarks: []remark{{text: h.stray}}}}
		}
	}
	return d
}

// obstacle says why no Shoot of this instruction can have the name now.
func (in *instruction) obstacle(o observation) (standing, string) {
	const managedByOther = "Cluster managed by different CareInstruction: "
	if !apply.Exists(o.secret) {
		if err := checkClusterName(o.name); err != nil {
			return blocked, err.Error()
		}
		switch {
		case o.cluster == nil:
		case ownerOf(o.cluster) != "" && ownerOf(o.cluster) != in.Name:
			return inConflict, managedByOther + ownerOf(o.cluster)
		case o.cluster.DeletionTimestamp != nil:
			return blocked, "the Cluster is being deleted; the Secret is created again afterwards"
		}
		return served, ""
	}
	switch owner := ownerOf(o.secret); {
	case owner == "":
		return inConflict, fmt.Sprintf("conflict: Secret %q already exists and is not managed by a CareInstruction; delete it, or label it %s=%s to hand it over",
			o.name, shootgrafter.LabelCareInstruction, in.Name)
	case owner != in.Name:
		return inConflict, managedByOther + owner
	case o.secret.Type != greenhouse.SecretTypeOIDC:
		return inConflict, fmt.Sprintf("conflict: Secret %q has type %s, not %s; delete it", o.name, o.secret.Type, greenhouse.SecretTypeOIDC)
	case o.secret.DeletionTimestamp != nil:
		return blocked, "the Secret is being deleted; it is created again afterwards"
	}
	return served, ""
}

func ownerOf(obj interface{ GetLabels() map[string]string }) string {
	return obj.GetLabels()[shootgrafter.LabelCareInstruction]
}

// turnAway returns the verdicts of the candidates that do not get the Secret. s and why are for those that want it.
func turnAway(candidates []*candidate, holder *candidate, s standing, why string) []verdict {
	var verdicts []verdict
	for _, c := range candidates {
		switch {
		case holder != nil && c.project == holder.project && c.shoot.Name == holder.shoot.Name:
		case c.wanted():
			verdicts = append(verdicts, c.verdict(s, remark{text: why}))
		case c.selected:
			verdicts = append(verdicts, c.verdict(excluded, remark{text: "the Shoot is being deleted"}))
		case c.matchesLabels:
			verdicts = append(verdicts, c.verdict(excluded, c.why))
		}
	}
	return verdicts
}

// holding says which Shoot an existing Secret is for.
type holding struct {
	holder          *candidate
	origin          origin
	undecided, gone bool
	// stray is why the Secret has no Shoot, and is kept all the same.
	stray string
}

func (in *instruction) holdingByRecord(o observation, recorded origin) holding {
	stray := func(format string, args ...any) holding {
		return holding{origin: recorded, stray: fmt.Sprintf("Secret %q belongs to Shoot %s ", o.name, recorded.key()) +
			fmt.Sprintf(format, args...) + "; it is kept until you delete it"}
	}
	project := in.project(recorded.Namespace)
	if project == nil {
		return stray("outside the garden namespaces of this CareInstruction")
	}
	if !project.Health().Synced {
		return holding{undecided: true}
	}
	shoot := project.Shoot(recorded.Name)
	switch {
	case shoot != nil && shoot.UID == recorded.UID:
		return holding{holder: in.candidate(project, shoot)}
	case recorded.Garden != project.Garden():
		return stray("of garden %q, and the credential leads to %q", recorded.Garden, project.Garden())
	case shoot == nil:
		return holding{origin: recorded, gone: true}
	}
	// A successor takes the Secret over in place. So does a Shoot that only got a new UID, as from a restored backup.
	successor := in.candidate(project, shoot)
	switch {
	case successor.wanted() || (hasAddress(o.secret, successor) && hasCA(o.secret, successor)):
		return holding{holder: successor}
	case successor.undecided:
		return stray("of another UID, and the selector fails on its successor")
	}
	return holding{origin: recorded, gone: true}
}

// holdingByEndpoint ties a Secret without a record to its Shoot. The name alone could be another project's.
func (in *instruction) holdingByEndpoint(o observation, candidates []*candidate) holding {
	unaddressed := func(secret *corev1.Secret, c *candidate) bool {
		return c.wanted() && secret.Annotations[greenhouse.AnnotationAPIServerURL] == ""
	}
	for _, matches := range []func(*corev1.Secret, *candidate) bool{hasAddress, hasCA, unaddressed} {
		if at := slices.IndexFunc(candidates, func(c *candidate) bool { return matches(o.secret, c) }); at >= 0 {
			return holding{holder: candidates[at]}
		}
	}
	if !in.synced() {
		return holding{undecided: true}
	}
	if len(candidates) > 0 {
		return holding{stray: fmt.Sprintf("Secret %q is for another API server than the Shoot of its name; delete it, or remove its annotation %s to hand it over",
			o.name, greenhouse.AnnotationAPIServerURL)}
	}
	return holding{stray: fmt.Sprintf("Secret %q has no Shoot here, and no record of the garden that it came from; it is kept until you delete it", o.name)}
}

func hasAddress(secret *corev1.Secret, c *candidate) bool {
	return slices.Contains(c.shoot.Addresses, secret.Annotations[greenhouse.AnnotationAPIServerURL])
}

func hasCA(secret *corev1.Secret, c *candidate) bool {
	bundle := c.project.CA(c.shoot.Name)
	return bundle != "" && string(secret.Data[greenhouse.SecretKeyCA]) == string(encodeCA(bundle))
}

// serve decides for the Shoot that has the Secret, or gets it.
func (in *instruction) serve(o observation, c *candidate) decision {
	missing, incomplete := c.missing()
	if incomplete && !apply.Exists(o.secret) {
		return decision{verdicts: []verdict{c.verdict(blocked, append(dormancy(c.shoot), missing)...)}}
	}
	if c.selected && in.names.render(c.shoot.Key()) != o.name {
		c.selection = selection{why: remark{text: fmt.Sprintf("made for Shoot %s under another clusterNameTemplate; it is kept until you delete it", c.shoot.Key())}}
	}
	d := decision{}
	record, remarks := in.planAccess(o, c, &d.tasks)
	d.secret = in.wantSecret(o, c, record)
	switch dormant := dormancy(c.shoot); {
	case !c.selected:
		d.verdicts = []verdict{c.verdict(excluded, c.why)}
	case len(dormant) > 0:
		d.verdicts = []verdict{c.verdict(served, dormant...)}
	case incomplete:
		d.verdicts = []verdict{c.verdict(served, missing)}
	default:
		d.verdicts = []verdict{c.verdict(served, remarks...)}
	}
	return d
}

// dormancy says why a Shoot's spec and API server are left alone, if they are.
func dormancy(shoot *gardener.Shoot) []remark {
	switch {
	case shoot.DeletionTimestamp != nil:
		return []remark{{text: "the Shoot is being deleted; its Cluster goes when it is gone"}}
	case shoot.Hibernated:
		return []remark{{text: "the Shoot is hibernated; its issuers and binding wait until it wakes up"}}
	}
	return nil
}
