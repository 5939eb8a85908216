package sandboxtest

import (
	"context"
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/fleet"
	"github.com/graft-fleet/graft/internal/sandbox/garden"
)

// SharedFleet is the process's fleet, with helpers that fail the test.
type SharedFleet struct{ *fleet.Fleet }

// Fleet returns the process's hub and garden. The hub has no CRDs and no controller manager.
func Fleet(t testing.TB) SharedFleet {
	t.Helper()
	opts := fleet.Options{Dir: filepath.Join(state.dir, "fleet"), Etcd: sharedEtcd(t)}
	return SharedFleet{once(t, "fleet", func(ctx context.Context) (*fleet.Fleet, error) { return fleet.Start(ctx, opts) })}
}

// Server returns the process's Shoot API server of that name. It trusts the hub and has no nodes.
func (f SharedFleet) Server(t testing.TB, name string) *sandbox.ControlPlane {
	t.Helper()
	return f.ServerWith(t, name, sandbox.Options{})
}

// ServerWith is Server with options. The first caller's options count.
func (f SharedFleet) ServerWith(t testing.TB, name string, opts sandbox.Options) *sandbox.ControlPlane {
	t.Helper()
	requireControllerManager(t, opts)
	server, err := f.Fleet.Server(context.Background(), name, opts)
	if err != nil {
		t.Fatal(err)
	}
	return server
}

// Project creates a garden project with a new name.
func (f SharedFleet) Project(t testing.TB) *garden.Project {
	t.Helper()
	project, err := f.Garden.CreateProject(t.Context(), "garden-"+rand.String(6))
	if err != nil {
		t.Fatal(err)
	}
	return project
}

// Shoot creates a Shoot object.
func (f SharedFleet) Shoot(t testing.TB, opts garden.ShootOptions) *garden.Shoot {
	t.Helper()
	shoot, err := f.Garden.CreateShoot(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	return shoot
}
