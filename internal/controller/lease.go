package controller

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// lease stops the manager as soon as its Lease may be another's. client-go alone goes on leading while it tries
// to renew, and then to release, which together take longer than a successor waits.
type lease struct {
	resourcelock.Interface
	lost context.Context
	lose context.CancelCauseFunc

	mu sync.Mutex // Guards expiry.
	// expiry runs while this process leads.
	expiry *time.Timer
}

func newLease(config *rest.Config, options manager.Options) (*lease, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	l := &lease{}
	l.lost, l.lose = context.WithCancelCause(context.Background())
	l.Interface, err = resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, options.LeaderElectionNamespace, options.LeaderElectionID,
		resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())}, config, *options.RenewDeadline)
	return l, err
}

// Start ends the manager, and so every request under way, with its error.
func (l *lease) Start(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case <-l.lost.Done():
		return fmt.Errorf("lost the Lease %s: %w", l.Describe(), context.Cause(l.lost))
	}
}

func (l *lease) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	if err := context.Cause(l.lost); err != nil {
		return nil, nil, err
	}
	record, raw, err := l.Interface.Get(ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil && l.expiry != nil && record.HolderIdentity != l.Identity() {
		err = fmt.Errorf("its holder is now %q", record.HolderIdentity)
		l.lose(err)
	}
	return record, raw, err
}

func (l *lease) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Create)
}

func (l *lease) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Update)
}

// write counts from before the renewal was sent, and leaves a fifth of the time for stopping.
func (l *lease) write(ctx context.Context, record resourcelock.LeaderElectionRecord, send func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	// After a Get, the lock has the successor's version, and a renewal would take the Lease back.
	if err := context.Cause(l.lost); err != nil {
		return err
	}
	if err := send(ctx, record); err != nil || record.HolderIdentity != l.Identity() {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.expiry != nil {
		l.expiry.Stop()
	}
	end := record.RenewTime.Add(time.Duration(record.LeaseDurationSeconds) * time.Second * 4 / 5)
	l.expiry = time.AfterFunc(time.Until(end), func() { l.lose(errors.New("it was not renewed in time")) })
	return nil
}
