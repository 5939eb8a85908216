package desired

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/graft-fleet/graft/internal/helmrecord"
)

// States of a revision, as Helm stores them.
const (
	StatusDeployed    = "deployed"
	StatusFailed      = "failed"
	StatusSuperseded  = "superseded"
	StatusUninstalled = "uninstalled"
)

// What graft adds to the Secret of a revision. Helm copies the labels to later revisions, whoever makes them.
const (
	// LabelRevision is the number of the revision that the other labels were set for.
	LabelRevision = "graft.dev/revision"
	// LabelAttempt counts the tries with this chart and these values since LabelReset last changed.
	LabelAttempt = "graft.dev/attempt"
	LabelReset   = "graft.dev/reset"
	// KeyBinary holds Values.Binary.
	KeyBinary = "graft-binary-values"
)

// Interrupted is in the description of a revision that ended without a verdict on its chart and values.
const Interrupted = "the operation was interrupted"

// Revision is the part of Helm's record that decisions need.
type Revision struct {
	Version int `json:"version"`
	Info    struct {
		Status           string `json:"status"`
		Description      string `json:"description"`
		FirstDeployed    string `json:"first_deployed"`
		LastDeployed     string `json:"last_deployed"`
		RollbackRevision int    `json:"rollback_revision"`
	} `json:"info"`
	Chart struct {
		Metadata ChartID `json:"metadata"`
	} `json:"chart"`
	Config      map[string]any `json:"config"`
	Manifest    string         `json:"manifest"`
	ApplyMethod string         `json:"apply_method"`

	Labels map[string]string `json:"-"`
	Binary []byte            `json:"-"`
	// Created is by the cluster's clock.
	Created time.Time `json:"-"`

	objects []*unstructured.Unstructured
}

// ChartID is a chart's name and version, as in its Chart.yaml.
type ChartID struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// ByGraft reports whether graft chose the revision's values.
func (r *Revision) ByGraft() bool {
	return r.Labels[LabelRevision] == strconv.Itoa(cmp.Or(r.Info.RollbackRevision, r.Version))
}

// IsRollback reports whether the revision restores an earlier one.
func (r *Revision) IsRollback() bool {
	return r.Info.RollbackRevision > 0 || strings.HasPrefix(r.Info.Description, "Rollback ")
}

// Objects returns the objects of the revision's manifest. Callers must not change them.
func (r *Revision) Objects() (_ []*unstructured.Unstructured, err error) {
	if r.objects == nil {
		r.objects, err = ParseManifest(strings.NewReader(r.Manifest))
	}
	return r.objects, err
}

// History is the revisions of one release, oldest first.
type History []*Revision

// HistorySelector selects the Secrets of a release.
func HistorySelector(release string) labels.Selector {
	return labels.Set{"name": release, "owner": "helm"}.AsSelector()
}

// HistoryOf decodes a release's Secrets. Helm skips one that it cannot read, which could hide the latest revision.
func HistoryOf(secrets []corev1.Secret) (History, error) {
	var history History
	for i := range secrets {
		revision, err := RevisionOf(&secrets[i])
		if err != nil {
			return nil, err
		}
		history = history.With(revision)
	}
	return history, nil
}

// RevisionOf decodes one Secret of a release.
func RevisionOf(secret *corev1.Secret) (*Revision, error) {
	data, err := helmrecord.Unpack(secret.Data["release"])
	revision := &Revision{Labels: secret.Labels, Binary: secret.Data[KeyBinary], Created: secret.CreationTimestamp.Time}
	if err != nil || json.Unmarshal(data, revision) != nil || revision.Version < 1 {
		return nil, fmt.Errorf("the Secret %s/%s is not a Helm record of at most %d MiB; restore or delete it", secret.Namespace, secret.Name, helmrecord.MaxBytes>>20)
	}
	return revision, nil
}

// With returns the history with a revision added or replaced.
func (h History) With(revision *Revision) History {
	i, found := slices.BinarySearchFunc(h, revision.Version, func(r *Revision, version int) int { return r.Version - version })
	if found {
		return slices.Concat(h[:i], History{revision}, h[i+1:])
	}
	return slices.Concat(h[:i], History{revision}, h[i:])
}

// Last returns the latest revision, or nil.
func (h History) Last() *Revision { return h.latest(func(*Revision) bool { return true }) }

// Deployed returns the latest revision that succeeded, or nil if there is none or it was uninstalled.
func (h History) Deployed() *Revision {
	found := h.latest(func(r *Revision) bool { return r.Info.Status == StatusDeployed || r.Info.Status == StatusUninstalled })
	if found == nil || found.Info.Status != StatusDeployed {
		return nil
	}
	return found
}

func (h History) latest(match func(*Revision) bool) *Revision {
	for _, revision := range slices.Backward(h) {
		if match(revision) {
			return revision
		}
	}
	return nil
}
