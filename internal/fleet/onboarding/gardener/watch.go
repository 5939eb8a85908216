package gardener

import (
	"cmp"
	"context"
	"crypto/sha256"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/graft-fleet/graft/internal/fleet/remote"
)

// Listener hears of changes in the projects that it has joined. Its functions must not block.
type Listener struct {
	// Shoot is called when a Shoot, its CA or its authentication configuration has changed.
	Shoot func(types.NamespacedName)
	// Health is called when a project's Health may have changed.
	Health func()
}

// Health says how far a project's cache can be trusted.
type Health struct {
	// Synced is true once Shoots and ConfigMaps have been read in full.
	Synced bool
	// Lists counts the full reads. Listeners do not hear of the single changes that one brings.
	Lists int
	// Err is why the cache is not being kept current.
	Err error
}

// Health returns the state of the project's cache.
func (p *Project) Health() Health {
	shootLists, shootErr := p.shoots.health()
	configMapLists, configMapErr := p.configMaps.health()
	return Health{Synced: shootLists > 0 && configMapLists > 0, Lists: shootLists + configMapLists, Err: cmp.Or(shootErr, configMapErr)}
}

// Load fills the cache once, for a caller that does not watch.
func (p *Project) Load(ctx context.Context) error {
	var group errgroup.Group
	group.Go(func() error { return p.configMaps.load(ctx) })
	shootErr := p.shoots.load(ctx)
	return cmp.Or(shootErr, group.Wait())
}

func (p *Project) newShootMirror() *mirror[*Shoot] {
	return &mirror[*Shoot]{
		kind:    &Shoot{},
		request: func() *rest.Request { return p.shootAPI.Get().Namespace(p.Namespace).Resource(shootsResource) },
		beforeList: func(ctx context.Context) error {
			garden, err := p.readGarden(ctx)
			if err == nil {
				p.mu.Lock()
				defer p.mu.Unlock()
				p.garden = garden
			}
			return err
		},
		trim:          func(shoot *Shoot) (*Shoot, bool) { return shoot, true },
		changed:       p.shootChanged,
		healthChanged: p.healthChanged,
	}
}

// newConfigMapMirror watches without a selector, since a Shoot may name any ConfigMap for its issuers.
func (p *Project) newConfigMapMirror() *mirror[*corev1.ConfigMap] {
	return &mirror[*corev1.ConfigMap]{
		kind:          &corev1.ConfigMap{},
		request:       func() *rest.Request { return p.v1API.Get().Namespace(p.Namespace).Resource("configmaps") },
		trim:          trimConfigMap,
		changed:       p.configMapChanged,
		healthChanged: p.healthChanged,
	}
}

func trimConfigMap(in *corev1.ConfigMap) (*corev1.ConfigMap, bool) {
	out := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: in.Namespace, Name: in.Name, ResourceVersion: in.ResourceVersion}}
	switch {
	case strings.HasSuffix(in.Name, CASuffix):
		out.Data = map[string]string{KeyCA: in.Data[KeyCA]}
	case strings.Contains(in.Data[KeyAuthentication], "AuthenticationConfiguration"):
		out.Annotations, out.Data = in.Annotations, map[string]string{KeyAuthentication: in.Data[KeyAuthentication]}
	default:
		return nil, false
	}
	return out, true
}

func (p *Project) configMapChanged(name string) {
	if shoot, isCA := strings.CutSuffix(name, CASuffix); isCA {
		p.shootChanged(shoot)
		return
	}
	for _, shoot := range p.Shoots() {
		if shoot.AuthenticationConfigMap == name {
			p.shootChanged(shoot.Name)
		}
	}
}

func (p *Project) shootChanged(name string) {
	for _, listener := range p.currentListeners() {
		listener.Shoot(types.NamespacedName{Namespace: p.Namespace, Name: name})
	}
}

func (p *Project) healthChanged() {
	for _, listener := range p.currentListeners() {
		listener.Health()
	}
}

func (p *Project) currentListeners() []*Listener {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return slices.Collect(maps.Keys(p.listeners))
}

// Watches keeps one watched Project for each credential and namespace, for as long as it has a listener.
type Watches struct {
	pool *remote.Pool

	mu       sync.Mutex // Guards projects. It is taken before a project's lock.
	projects map[watchKey]*Project
}

type watchKey struct {
	credential [sha256.Size]byte
	namespace  string
}

// NewWatches returns a set without watches.
func NewWatches(pool *remote.Pool) *Watches {
	return &Watches{pool: pool, projects: map[watchKey]*Project{}}
}

// Follow makes a listener hear of exactly these namespaces, and returns their projects in the same order.
// Without namespaces, or after an error, it hears of none.
func (w *Watches) Follow(listener *Listener, kubeconfig []byte, namespaces []string) (projects []*Project, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	credential := sha256.Sum256(kubeconfig)
	for _, namespace := range namespaces {
		key := watchKey{credential, namespace}
		project := w.projects[key]
		if project == nil {
			if project, err = Open(w.pool, kubeconfig, namespace); err != nil {
				projects = nil
				break
			}
			w.projects[key] = project
			go project.shoots.run(project.conn.Context())
			go project.configMaps.run(project.conn.Context())
		}
		projects = append(projects, project)
	}
	for key, project := range w.projects {
		if project.setListening(listener, slices.Contains(projects, project)) == 0 {
			project.Close()
			delete(w.projects, key)
		}
	}
	return projects, err
}

// Leave ends all that a listener follows.
func (w *Watches) Leave(listener *Listener) {
	_, _ = w.Follow(listener, nil, nil) // Only opening a project can fail.
}

func (p *Project) setListening(listener *Listener, listening bool) (listeners int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if listening {
		p.listeners[listener] = struct{}{}
	} else {
		delete(p.listeners, listener)
	}
	return len(p.listeners)
}
