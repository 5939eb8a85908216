package demo

import (
	"context"
	"time"

	"github.com/graft-fleet/graft/internal/sandbox"
)

const claimTimeout = 90 * time.Second

// Claim is something that graft should make true of the example fleet.
type Claim struct {
	Title string
	// Act, if set, is a person's change that comes first.
	Act func(context.Context) error
	// Check reads the servers once. It returns what it saw, or the first thing that does not hold yet.
	Check func(context.Context) (evidence []string, err error)
}

// Claims returns the demo's claims. They are to be verified in order, as the last changes the fleet.
func (e *Example) Claims() []Claim {
	return []Claim{
		{Title: "Two CareInstructions onboard the Shoots that match", Check: e.checkOnboarding},
		{Title: "An OIDC override travels from a CareInstruction to a kubeconfig", Check: e.checkOverride},
		{Title: "A preset installs its chart only where there are workers", Check: e.checkAddon},
		{Title: "A removed annotation goes, and a person's stays", Act: e.removeOverride, Check: e.checkRemoval},
	}
}

// Verify waits until the claim holds. It gives up at once if the operator ends.
func (c Claim) Verify(ctx context.Context, operator *sandbox.Process) (evidence []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, claimTimeout)
	defer cancel()
	if c.Act != nil {
		if err := c.Act(ctx); err != nil {
			return nil, err
		}
	}
	err = operator.WaitUntil(ctx, func(ctx context.Context) (err error) {
		evidence, err = c.Check(ctx)
		return err
	})
	return evidence, err
}
