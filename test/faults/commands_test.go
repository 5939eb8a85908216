package faults

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/httpfault"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
)

// faultsPerCommand also bounds how often a command may fail before it succeeds.
const faultsPerCommand = 5

// command runs a program to its end, and returns what it printed. One that hangs fails the test.
func (r *run) command(started func(*sandbox.Process), env []string, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = r.dir, append(append(env, "HOME="+r.dir), quickPings...)
	before := len(r.output())
	process, err := sandbox.StartProcess(cmd, r.logPath())
	r.must(err)
	started(process)
	err = process.Wait()
	r.must(ctx.Err())
	return r.output()[before:], err
}

// repeat does what a user does whose command has failed, while the person makes edits. Success must then mean
// that all is done, so the states are compared at once.
func (tr *trial) repeat(edits []func(*run), command func(*run) error) {
	var person sync.WaitGroup
	for _, r := range []*run{tr.calm, tr.rough} {
		person.Go(func() {
			for _, edit := range edits {
				edit(r)
			}
		})
		// A fault that lasts can spoil several tries.
		for tries := 1; command(r) != nil; tries++ {
			if tries > 5*faultsPerCommand {
				tr.Fatalf("%s: the command keeps failing", r.name)
			}
		}
		person.Wait()
	}
	tr.check(tr.calm.state(), tr.rough.state())
}

const sourceManifests = `
{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: %[1]s}, data: {round: "%[2]d", only-in-%[2]d: "yes"}}
---
{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: %[1]s}, stringData: {password: %[3]s}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: web-%[2]d, namespace: %[1]s}}
---
{apiVersion: v1, kind: Service, metadata: {name: web-%[2]d, namespace: %[1]s}, spec: {selector: {app: web}, ports: [{port: 80}]}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: web-%[2]d, namespace: %[1]s}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: web-%[2]d, namespace: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: web-%[2]d}
subjects: [{kind: ServiceAccount, name: web-%[2]d, namespace: %[1]s}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: %[1]s}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "web:%[2]d"}]}
`

func TestMigrationUnderFaults(t *testing.T) {
	t.Parallel()
	var running atomic.Pointer[sandbox.Process]
	tr := newTrial(t, "migrate", httpfault.Plan{Deck: commandsDeck, MaxGap: 24, Kill: func() { _ = running.Load().Kill() }})
	fleet, graft := sandboxtest.Fleet(t), sandboxtest.Binary(t, "graft")
	source, destination := fleet.Garden.ControlPlane, fleet.Server(t, managed)
	tr.both(func(r *run) {
		r.write("from", r.kubeconfig("from", r.access(source)))
		r.write("to", r.kubeconfig("to", r.access(destination)))
	})
	// Each namespace is moved, and then twice brought up to date.
	tr.play(20, faultsPerCommand, 2, func() {
		namespace := fmt.Sprint("RUN-", tr.round/3)
		if tr.round%3 == 0 {
			tr.last, tr.keys = nil, nil
		}
		tr.both(func(r *run) {
			r.apply(source, sourceManifests, r.own(namespace), tr.round, password(tr.round))
			r.scopes = []scope{{destination, namespace, []schema.GroupVersionResource{
				configMaps, secrets, accounts, services, deployments, rbac.WithResource("roles"), rbac.WithResource("rolebindings"),
			}}}
		})
		tr.repeat(tr.personEdits(3, func(objectID) bool { return false }), func(r *run) error {
			_, err := r.command(running.Store, []string{"KUBECONFIG=from" + string(filepath.ListSeparator) + "to"}, graft,
				"migrate", "-n", r.own(namespace), "--source-context", "from", "--destination-context", "to")
			return err
		})
		if got := tr.last.text(objectID{managed, "secrets", namespace, "db"}, "data", "password"); got != password(tr.round) || len(tr.last) != 7+4*(tr.round%3) {
			t.Fatalf("the destination has %v, and the password %q", tr.last.ids(), got)
		}
	})
	tr.checkOutput()
}

const configuration = `
terraform {
  required_providers {
    kubernetes = { source = "graft-fleet/kubernetes" }
  }
}
resource "kubernetes_secret_v1" "db" {
  metadata {
    name      = "db"
    namespace = %[1]q
  }
  data = { password = %[3]q }
}
resource "kubernetes_config_map_v1" "typed-%[2]d" {
  metadata {
    name      = "typed-%[2]d"
    namespace = %[1]q
  }
  data = { round = "%[2]d" }
}
resource "kubernetes_manifest" "raw-%[2]d" {
  manifest = { apiVersion = "v1", kind = "ConfigMap", metadata = { name = "raw-%[2]d", namespace = %[1]q }, data = { round = "%[2]d" } }
}
resource "kubernetes_manifest" "web" {
  manifest = {
    apiVersion = "apps/v1"
    kind       = "Deployment"
    metadata   = { name = "web", namespace = %[1]q, labels = { only-in-%[2]d = "yes" } }
    spec = {
      selector = { matchLabels = { app = "web" } }
      template = { metadata = { labels = { app = "web" } }, spec = { containers = [{ name = "web", image = "web:%[2]d" }] } }
    }
  }
}
`

// providerWrapper lets the test find the provider's process, which tofu starts.
const providerWrapper = "#!/bin/sh\necho $$ > provider.pid\nexec %q \"$@\"\n"

func TestTheProviderUnderFaults(t *testing.T) {
	t.Parallel()
	var tr *trial
	tr = newTrial(t, "provider", httpfault.Plan{Deck: commandsDeck, MaxGap: 5, Kill: func() {
		if err := killProvider(tr.rough.dir); err != nil {
			t.Error(err)
		}
	}})
	program, server := sandboxtest.Program(t, "tofu"), sandboxtest.Fleet(t).Server(t, managed)
	tr.both(func(r *run) {
		r.apply(server, "{apiVersion: v1, kind: Namespace, metadata: {name: RUN}}")
		r.scopes = []scope{{server, "RUN", []schema.GroupVersionResource{configMaps, secrets, deployments}}}
		r.write("kubeconfig", r.kubeconfig(managed, r.access(server)))
		wrapper := r.write("bin/terraform-provider-kubernetes", fmt.Sprintf(providerWrapper, sandboxtest.Binary(t, "terraform-provider-kubernetes")))
		// With no direct method, tofu cannot reach a registry.
		r.write("tofurc", fmt.Sprintf("provider_installation {\n dev_overrides { \"graft-fleet/kubernetes\" = %q }\n filesystem_mirror { path = %q }\n}\n", filepath.Dir(wrapper), r.dir))
	})
	tofu := func(r *run, command string, args ...string) (string, error) {
		return r.command(func(*sandbox.Process) {}, []string{"TF_CLI_CONFIG_FILE=tofurc", "TF_INPUT=0", "KUBE_CONFIG_PATH=kubeconfig"},
			program, append([]string{command, "-no-color"}, args...)...)
	}
	tr.play(20, faultsPerCommand, 2, func() {
		tr.both(func(r *run) { r.write("main.tf", fmt.Sprintf(configuration, r.name, tr.round, password(tr.round))) })
		tr.repeat(tr.personEdits(3, func(id objectID) bool { return id.resource == "configmaps" }), func(r *run) error {
			output, err := tofu(r, "apply", "-auto-approve")
			if strings.Contains(output, "already exists") {
				t.Fatalf("the provider has lost track of an object: %s", output)
			}
			return err
		})
		if got := tr.last.text(objectID{managed, "secrets", "RUN", "db"}, "data", "password"); got != password(tr.round) || len(tr.last) != 4 {
			t.Fatalf("the cluster has %v, and the password %q", tr.last.ids(), got)
		}
	})
	if output, err := tofu(tr.rough, "plan", "-detailed-exitcode"); err != nil {
		t.Errorf("the last plan is not empty: %s", output)
	}
	tr.checkOutput()
}

func killProvider(dir string) error {
	text, err := os.ReadFile(filepath.Join(dir, "provider.pid"))
	if err != nil {
		return err
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return err
	}
	process, err := os.FindProcess(pid)
	if err == nil {
		err = process.Kill()
	}
	if errors.Is(err, os.ErrProcessDone) {
		return nil
	}
	return err
}
