// Package demo runs the fleet of examples/fleet in the sandbox, and verifies what graft makes of it.
package demo

import (
	"context"
	"encoding/base64"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
	examples "github.com/graft-fleet/graft/examples/fleet"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/chartrepo"
	"github.com/graft-fleet/graft/internal/sandbox/fleet"
	"github.com/graft-fleet/graft/internal/sandbox/garden"
)

// Names in examples/fleet.
const (
	Organization = "acme"

	WorkerCluster     = "web"
	WorkerlessCluster = "api"
	StaticCluster     = "legacy"
	ExcludedShoot     = "trial"

	// ShopInstruction onboards WorkerCluster from ShopProject, and DataInstruction WorkerlessCluster from DataProject.
	ShopInstruction = "shop"
	DataInstruction = "data"
	ShopProject     = "garden-shop"
	DataProject     = "garden-data"

	// Addon names the definition, the preset, the chart, the release and its ConfigMap.
	Addon          = "hello"
	AddonNamespace = "addons"
)

// ServersDir is the folder, inside the example's, with every server's keys and logs.
const ServersDir = "servers"

// nodes lists the clusters that have an API server, with their nodes.
var nodes = map[string][]string{
	WorkerCluster:     {"web-1", "web-2"},
	WorkerlessCluster: nil,
	StaticCluster:     {"legacy-1"},
}

// Example is the running example fleet.
type Example struct {
	*fleet.Fleet
	Dir string
	// Client is an administrator's client of the hub, and knows graft's kinds.
	Client client.Client
	Charts *chartrepo.Repository
	// Clusters and Shoots are by name, and Projects by namespace.
	Clusters map[string]*sandbox.ControlPlane
	Shoots   map[string]*garden.Shoot
	Projects map[string]*garden.Project

	operators []*sandbox.Process
}

// Start starts the servers and fills the garden. The hub stays empty: Deploy fills it.
// ctx bounds only the start: the caller must call Stop.
func Start(ctx context.Context, dir string) (_ *Example, err error) {
	e := &Example{
		Clusters: map[string]*sandbox.ControlPlane{},
		Shoots:   map[string]*garden.Shoot{},
		Projects: map[string]*garden.Project{},
	}
	if e.Dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	if e.Fleet, err = fleet.Start(ctx, fleet.Options{Dir: filepath.Join(e.Dir, ServersDir)}); err != nil {
		return nil, err
	}
	for _, step := range []func(context.Context) error{e.connect, e.serveCharts, e.startClusters, e.fillGarden} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, e.Stop())
		}
	}
	return e, nil
}

// Stop ends the operators, and then everything else.
func (e *Example) Stop() (err error) {
	for _, operator := range e.operators {
		err = errors.Join(err, operator.Kill())
	}
	if e.Charts != nil {
		err = errors.Join(err, e.Charts.Stop())
	}
	return errors.Join(err, e.Fleet.Stop())
}

func (e *Example) connect(context.Context) (err error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), greenhouse.AddToScheme(scheme), shootgrafter.AddToScheme(scheme)); err != nil {
		return err
	}
	e.Client, err = client.New(e.Hub.Config, client.Options{Scheme: scheme})
	return err
}

func (e *Example) serveCharts(context.Context) error {
	chart, err := fs.Sub(examples.Files, "charts/"+Addon)
	if err != nil {
		return err
	}
	e.Charts, err = chartrepo.Start(chart)
	return err
}

func (e *Example) startClusters(ctx context.Context) error {
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	for name, nodeNames := range nodes {
		group.Go(func() error {
			var opts sandbox.Options
			if name == StaticCluster {
				opts.AuthenticationConfig = []byte(garden.NoIssuers)
			}
			server, err := e.Server(ctx, name, opts)
			if err != nil {
				return err
			}
			mu.Lock()
			e.Clusters[name] = server
			mu.Unlock()
			return server.AddNodes(ctx, nodeNames...)
		})
	}
	return group.Wait()
}

func (e *Example) fillGarden(ctx context.Context) (err error) {
	for _, namespace := range []string{ShopProject, DataProject} {
		if e.Projects[namespace], err = e.Garden.CreateProject(ctx, namespace); err != nil {
			return err
		}
	}
	manifests, err := examples.Files.ReadFile("garden/shoots.yaml")
	if err != nil {
		return err
	}
	shoots, err := sandbox.Decode(manifests)
	if err != nil {
		return err
	}
	for _, shoot := range shoots {
		name := shoot.GetName()
		if e.Shoots[name], err = e.Garden.CreateShootFrom(ctx, shoot, garden.ShootOptions{Server: e.Clusters[name]}); err != nil {
			return err
		}
	}
	return nil
}

// StartControllerManagers gives the hub and each cluster a controller manager. It returns false if the
// program cannot be had, as with envtest's download.
func (e *Example) StartControllerManagers(ctx context.Context) (bool, error) {
	if _, err := sandbox.Program(ctx, "kube-controller-manager"); err != nil {
		return false, ctx.Err()
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return e.Hub.StartControllerManager(ctx, false) })
	for _, cluster := range e.Clusters {
		group.Go(func() error { return cluster.StartControllerManager(ctx, false) })
	}
	return true, group.Wait()
}

// HubManifests returns the files of examples/fleet/hub as one stream, with the placeholders filled in.
func (e *Example) HubManifests() ([]byte, error) {
	files, err := fs.Glob(examples.Files, "hub/*.yaml")
	if err != nil {
		return nil, err
	}
	var stream strings.Builder
	for _, file := range files {
		text, err := examples.Files.ReadFile(file)
		if err != nil {
			return nil, err
		}
		stream.Write(text)
	}
	encode := base64.StdEncoding.EncodeToString
	return []byte(strings.NewReplacer(
		"${GARDEN_SHOP_KUBECONFIG}", encode(e.Projects[ShopProject].Admin.Kubeconfig),
		"${GARDEN_DATA_KUBECONFIG}", encode(e.Projects[DataProject].Admin.Kubeconfig),
		"${LEGACY_KUBECONFIG}", encode(e.Clusters[StaticCluster].Kubeconfig),
		"${CHART_REPOSITORY}", e.Charts.URL,
	).Replace(stream.String())), nil
}

// ApplyExamples applies HubManifests. The hub needs the CRDs first.
func (e *Example) ApplyExamples(ctx context.Context) error {
	manifests, err := e.HubManifests()
	if err != nil {
		return err
	}
	return e.Hub.Apply(ctx, manifests)
}
