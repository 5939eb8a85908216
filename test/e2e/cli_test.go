package e2e

import (
	"bufio"
	"encoding/json"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/graft-fleet/graft/internal/expect"
	"github.com/graft-fleet/graft/internal/fleet/overview"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/demo"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
)

func statusSaysWhy(w world) {
	w.must(expect.Contains(strings.Join(strings.Fields(w.graft("fleet", "status", "-n", demo.Organization)), " "),
		"CLUSTER READY VERSION NODES ADD-ONS INSTRUCTION api True", "workerless 0/1 data", "1/1 shop", "api: add-on hello-api is not ready"))
	w.must(expect.Contains(w.graft("fleet", "status", "-A", "-o", "wide"), "NAMESPACE", "TOKEN EXPIRES", "tier=production"))
	var fleet overview.Fleet
	w.must(json.Unmarshal([]byte(w.graft("fleet", "status", "-A", "-o", "json")), &fleet))
	w.must(expect.Same([]any{3, 0, true}, []any{len(fleet.Clusters), len(fleet.Problems), fleet.Clusters[0].Workerless}))

	watch := w.command(sandboxtest.Binary(w.T, "graft"), "fleet", "status", "-A", "--watch")
	out, err := watch.StdoutPipe()
	w.must(err)
	w.must(watch.Start())
	timeout := time.AfterFunc(time.Minute, func() { _ = watch.Process.Kill() })
	defer func() { timeout.Stop(); _ = watch.Process.Kill(); _ = watch.Wait() }()
	lines, seen := bufio.NewScanner(out), false
	lines.Scan()
	w.must(w.Clusters[demo.StaticCluster].SetNode(w.Context(), sandbox.Node{Name: "broken", Ready: "False"}))
	for !seen && lines.Scan() {
		seen = lines.Text() == "acme/legacy: nodes: broken not ready"
	}
	w.must(expect.Same(true, seen))
	w.must(w.Clusters[demo.StaticCluster].AddNodes(w.Context(), "broken"))
}

func kubectlAcceptsTheKubeconfig(w world) {
	kubectl := sandboxtest.Program(w.T, "kubectl")
	for _, auth := range []string{"kubelogin", "auth-provider"} {
		text := w.graft("fleet", "kubeconfig", "-A", "--auth", auth)
		w.must(expect.Contains(text, "shop-team", "https://login.example.com"))
		w.must(expect.Same("api\nlegacy\nweb\n", w.run(kubectl, "--kubeconfig", w.file("merged", text), "config", "get-contexts", "-o", "name")))
	}
	refusal, _ := w.command(sandboxtest.Binary(w.T, "graft"), "fleet", "kubeconfig", "-A", "-l", "tier=none").CombinedOutput()
	w.must(expect.Contains(string(refusal), `no cluster matches "tier=none"`))
	// The sandbox has no identity provider, so a client certificate stands in for the sign-in. The address and CA are the file's.
	admin := w.Clusters[demo.WorkerCluster].Config
	one := w.file("one", w.graft("fleet", "kubeconfig", "-n", demo.Organization, demo.WorkerCluster))
	w.must(expect.Contains(w.run(kubectl, "--kubeconfig", one, "--client-certificate", w.file("crt", string(admin.CertData)),
		"--client-key", w.file("key", string(admin.KeyData)), "get", "namespaces"), demo.AddonNamespace))
}

func TestOperatorExplainsAWrongStart(t *testing.T) {
	t.Parallel()
	for args, says := range map[string]string{
		"run":                                  "--controllers is required",
		"crds --controllers cluster":           `no controller "cluster"`,
		"run --controllers clusters":           "pass --kubeconfig",
		"run --controllers clusters --shard A": "--shard",
	} {
		cmd := exec.Command(sandboxtest.Binary(t, "graft-operator"), strings.Fields(args)...)
		cmd.Env = []string{"HOME=" + t.TempDir()}
		if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), says) {
			t.Errorf("%s: got %v and %q, want %q", args, err, out, says)
		}
	}
}
