package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
)

// Etcd is a running etcd. Each control plane that shares it keeps to a prefix of its own.
type Etcd struct {
	URL string

	stop func() error
}

// StartEtcd starts an empty etcd. Its log goes into dir, and so does its data until Stop.
func StartEtcd(ctx context.Context, dir string) (*Etcd, error) {
	program, err := Program(ctx, "etcd")
	if err != nil {
		return nil, err
	}
	port, release, err := reservePort()
	if err != nil {
		return nil, err
	}
	data, err := os.MkdirTemp(dir, "etcd-data-")
	if err != nil {
		return nil, errors.Join(err, release())
	}
	url := "http://" + loopbackAddress(port)
	server, err := startServer(program, []string{
		"--data-dir=" + data,
		"--listen-client-urls=" + url,
		"--advertise-client-urls=" + url,
		"--listen-peer-urls=http://" + loopbackAddress(0),
		"--initial-advertise-peer-urls=http://" + loopbackAddress(0),
		"--initial-cluster=default=http://" + loopbackAddress(0),
		// A lone member still waits for an election before it serves.
		"--heartbeat-interval=30",
		"--election-timeout=150",
	}, filepath.Join(dir, "etcd.log"),
		// These are variables because a version without the flag would refuse it.
		"ETCD_UNSAFE_NO_FSYNC=true",
		// kube-apiserver cannot ask an old etcd for progress. Without reports, the cache of a quiet
		// resource falls behind, and a list at a recent resourceVersion times out.
		"ETCD_EXPERIMENTAL_WATCH_PROGRESS_NOTIFY_INTERVAL=5s")
	if err != nil {
		return nil, errors.Join(err, release(), os.RemoveAll(data))
	}
	etcd := &Etcd{URL: url, stop: sync.OnceValue(func() error {
		return errors.Join(server.Kill(), release(), os.RemoveAll(data))
	})}
	if err := server.WaitUntil(ctx, etcd.healthy); err != nil {
		return nil, errors.Join(err, etcd.Stop())
	}
	return etcd, nil
}

// Stop ends etcd and removes its data.
func (e *Etcd) Stop() error { return e.stop() }

func (e *Etcd) healthy(ctx context.Context) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, e.URL+"/health", nil)
	if err != nil {
		return err
	}
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	if resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("health check: %s", resp.Status)
	}
	return errors.Join(err, resp.Body.Close())
}
