package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/graft-fleet/graft/internal/sandbox"
)

const isolatedVariable = "GRAFT_BENCH_ISOLATED"

// peer returns the path of a predecessor's binary in $PEERS, if it is there and is to be run.
func (b *bench) peer(name string) (path string, found bool) {
	if b.peers == "" || b.alone {
		return "", false
	}
	path, err := exec.LookPath(get(filepath.Abs(filepath.Join(b.peers, name))))
	return path, err == nil
}

// isolation runs in new network and mount namespaces. The 1Password operator sends traces to fixed
// local ports, which may be someone else's, and starts only where a Pod's namespace file is.
const isolation = `ip link set lo up && mount -t tmpfs tmpfs /var/run && account=/var/run/secrets/kubernetes.io/serviceaccount &&
mkdir -p $account && echo default >$account/namespace && exec "$@"`

// rerunIsolated repeats this command where there is no network but its own loopback.
func rerunIsolated(ctx context.Context) error {
	for _, program := range []string{"kube-apiserver", "helm", "kustomize", "tofu"} {
		if _, err := sandbox.Program(ctx, program); err != nil {
			return err
		}
	}
	cmd := exec.Command("unshare", append([]string{"--map-root-user", "--net", "--mount", "sh", "-c", isolation, "sh"}, os.Args...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), isolatedVariable+"=1"), os.Stdout, os.Stderr
	process, err := sandbox.StartForeground(cmd)
	if err != nil {
		return err
	}
	return process.Wait()
}
