package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/graft-fleet/graft/api/meta"
	"github.com/graft-fleet/graft/internal/expect"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/demo"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
)

const (
	chart           = "../../charts/graft"
	systemNamespace = "graft-system"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

// world is the example fleet, seen from one test.
type world struct {
	*testing.T
	*demo.Example
}

func (w world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// command prepares a program that sees only the hub, and none of the user's configuration.
func (w world) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(w.Context(), program, args...)
	cmd.Env = []string{"KUBECONFIG=" + w.Hub.KubeconfigPath, "HOME=" + filepath.Join(w.Dir, "home"), "PATH=" + os.Getenv("PATH")}
	return cmd
}

func (w world) run(program string, args ...string) string {
	w.Helper()
	var stderr bytes.Buffer
	cmd := w.command(program, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		w.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}

func (w world) graft(args ...string) string {
	w.Helper()
	return w.run(sandboxtest.Binary(w.T, "graft"), args...)
}

func (w world) helm(args ...string) string {
	w.Helper()
	return w.run(sandboxtest.Program(w.T, "helm"), append(args, "--namespace", systemNamespace)...)
}

func (w world) file(name, content string) string {
	path := filepath.Join(w.TempDir(), name)
	w.must(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// startPod stands in for the kubelet: it runs a Deployment's container as a process, with its arguments and its ServiceAccount.
func (w world) startPod(deploymentName string, flags ...string) *sandbox.Process {
	w.Helper()
	var deployment appsv1.Deployment
	w.must(w.Client.Get(w.Context(), client.ObjectKey{Namespace: systemNamespace, Name: deploymentName}, &deployment))
	pod := deployment.Spec.Template.Spec
	token, err := w.Hub.Client.CoreV1().ServiceAccounts(systemNamespace).CreateToken(w.Context(), pod.ServiceAccountName, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	w.must(err)
	config := rest.AnonymousClientConfig(w.Hub.Config)
	config.BearerToken = token.Status.Token
	kubeconfig, err := sandbox.Kubeconfig("hub", config)
	w.must(err)
	path := filepath.Join(w.Dir, deploymentName+".kubeconfig")
	w.must(os.WriteFile(path, kubeconfig, 0o600))
	args := append(pod.Containers[0].Args[1:], "--kubeconfig", path, "--metrics-bind-address=0", "--health-probe-bind-address=0")
	process, err := sandbox.StartProcess(exec.Command(sandboxtest.Binary(w.T, "graft-operator"), append(append([]string{"run"}, args...), flags...)...), filepath.Join(w.Dir, demo.OperatorLog))
	w.must(err)
	return process
}

func (w world) patch(obj client.Object, name, mergePatch string) {
	w.Helper()
	obj.SetNamespace(demo.Organization)
	obj.SetName(name)
	w.must(w.Client.Patch(w.Context(), obj, client.RawPatch(types.MergePatchType, []byte(mergePatch)), client.FieldOwner("kubectl-patch")))
}

func await[T any, P interface {
	*T
	client.Object
}](w world, name string, check func(P) error) (obj P) {
	w.Helper()
	sandboxtest.Eventually(w.T, func() error {
		obj = new(T)
		if err := w.Client.Get(w.Context(), client.ObjectKey{Namespace: demo.Organization, Name: name}, obj); err != nil || check == nil {
			return err
		}
		return check(obj)
	})
	return obj
}

func (w world) awaitGone(kind client.Object, name string) {
	w.Helper()
	sandboxtest.Eventually(w.T, func() error {
		err := w.Client.Get(w.Context(), client.ObjectKey{Namespace: demo.Organization, Name: name}, kind)
		if err == nil {
			text, _ := json.Marshal(kind)
			return fmt.Errorf("%T is not gone: %s", kind, text)
		}
		return client.IgnoreNotFound(err)
	})
}

// isReady checks the status of Ready, and that its message has each part.
func isReady(conditions meta.StatusConditions, want bool, parts ...string) error {
	ready := conditions.Get(meta.Ready)
	if ready.Status == "" || ready.IsTrue() != want {
		return fmt.Errorf("want Ready %t in %+v", want, conditions.Conditions)
	}
	return expect.Contains(ready.Message, parts...)
}

// requests returns what operators have asked of every server, by server.
func (w world) requests() map[string][]sandbox.Request {
	w.Helper()
	servers := map[string]*sandbox.ControlPlane{"hub": w.Hub.ControlPlane, "garden": w.Garden.ControlPlane}
	for name, server := range w.Clusters {
		servers[name] = server
	}
	byServer := map[string][]sandbox.Request{}
	for name, server := range servers {
		requests, err := server.Requests()
		w.must(err)
		for _, request := range requests {
			if strings.HasPrefix(request.UserAgent, "graft-operator") || strings.HasPrefix(request.UserAgent, "Helm") {
				byServer[name] = append(byServer[name], request)
			}
		}
	}
	return byServer
}

// writesSince leaves out the Lease, and the event that announces its holder.
func (w world) writesSince(before map[string][]sandbox.Request) (writes []string) {
	for server, requests := range w.requests() {
		for _, request := range requests[len(before[server]):] {
			if request.IsWrite() && request.Namespace != systemNamespace {
				writes = append(writes, server+": "+request.String())
			}
		}
	}
	return writes
}

// settle waits until the operator has written nothing for a while.
func (w world) settle() {
	w.Helper()
	sandboxtest.Eventually(w.T, func() error {
		before := w.requests()
		time.Sleep(2 * time.Second)
		return expect.Same([]string(nil), w.writesSince(before))
	})
}
