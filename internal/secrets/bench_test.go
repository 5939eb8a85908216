package secrets

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/graft-fleet/graft/internal/controller/controllertest"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/connect"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
)

// BenchmarkFirstSync runs the built operator on 1,000 items with Connect answering in 5 ms, beside
// 5,000 unrelated 10 kB Secrets and 1,000 Deployments. Run it with -benchtime 1x.
func BenchmarkFirstSync(b *testing.B) {
	const items = 1000
	must := func(err error) {
		b.Helper()
		if err != nil {
			b.Fatal(err)
		}
	}
	cp, binary := sandboxtest.Shared(b), sandboxtest.Binary(b, "graft-operator")
	controllertest.InstallCRDs(b, cp)
	f := &fixture{namespace: sandboxtest.Namespace(b, cp)}
	server, err := connect.Start()
	must(err)
	b.Cleanup(func() { _ = server.Stop() })
	server.SetLatency(5 * time.Millisecond)
	vault, c := server.AddVault("Shop"), controllertest.Client(b, cp.Config)
	var group errgroup.Group
	group.SetLimit(16)
	create := func(obj client.Object) { group.Go(func() error { return c.Create(b.Context(), obj) }) }
	for i := range items {
		name := fmt.Sprint("item-", i)
		server.Put(vault, connect.Item{Title: name, Fields: connect.Fields("username", name, "password", name)})
		create(f.item(name, "vaults/Shop/items/"+name, kv{"note": name}))
		create(&appsv1.Deployment{ObjectMeta: f.meta(name, kv{"note": strings.Repeat("x", 2000)}), Spec: appsv1.DeploymentSpec{Selector: selector, Template: podUsing(name)}})
		for j := range 5 {
			create(&corev1.Secret{ObjectMeta: f.meta(fmt.Sprint(name, "-", j), nil), Data: map[string][]byte{"a": make([]byte, 10_000)}})
		}
	}
	must(group.Wait())

	start := func() (*sandbox.Process, *exec.Cmd) {
		cmd := exec.Command(binary, "run", "--controllers=secrets", "--kubeconfig", cp.KubeconfigPath, "--metrics-bind-address=0", "--health-probe-bind-address=0")
		cmd.Env = []string{"OP_CONNECT_HOST=" + server.URL, "OP_CONNECT_TOKEN=" + connect.Token, "POLLING_INTERVAL=1"}
		process, err := sandbox.StartProcess(cmd, filepath.Join(b.TempDir(), "log"))
		must(err)
		b.Cleanup(func() { _ = process.Kill() })
		return process, cmd
	}
	requests := func() (writes, reads int, last time.Time) {
		all, err := cp.Requests()
		must(err)
		for _, request := range all {
			if own := strings.HasPrefix(request.UserAgent, "graft-operator"); own && request.IsWrite() {
				writes, last = writes+1, request.Time
			} else if own {
				reads++
			}
		}
		return writes, reads, last
	}
	requests()
	began := time.Now()
	process, cmd := start()
	must(process.WaitUntil(b.Context(), func(context.Context) error { return same(true, len(server.Requests()) > items) }))
	var writes, reads int
	var last time.Time
	for last.IsZero() || time.Since(last) < time.Second {
		time.Sleep(2 * time.Second)
		writes, reads, last = requests()
	}
	secrets, err := cp.Client.CoreV1().Secrets(f.namespace).List(b.Context(), metav1.ListOptions{})
	must(err)
	must(same(6*items, len(secrets.Items)))
	b.ReportMetric(float64(last.Sub(began)), "ns/op")
	b.ReportMetric(float64(writes), "writes")
	b.ReportMetric(float64(reads), "reads")

	before := len(server.Requests())
	time.Sleep(3 * time.Second)
	b.ReportMetric(float64(len(server.Requests())-before)/3, "requests/poll")
	if status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)); err == nil {
		for field, unit := range (kv{"VmHWM": "peak-MiB", "RssFile": "binary-MiB"}) {
			kB, _ := strconv.ParseFloat(string(regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(status)[1]), 64)
			b.ReportMetric(kB/1024, unit)
		}
	}

	must(process.Kill())
	before = len(server.Requests())
	start()
	time.Sleep(5 * time.Second)
	after, _, _ := requests()
	b.ReportMetric(float64(after-writes), "restart-writes")
	b.ReportMetric(float64(len(server.Requests())-before), "restart-requests")
}
