package provider

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
	"github.com/graft-fleet/graft/internal/terraform/engine"
	"github.com/graft-fleet/graft/internal/terraform/schema"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

// workspace is a folder in which the real tofu runs the built provider, as a user and in a namespace of its own.
// In a configuration, NS stands for that namespace.
type workspace struct {
	*testing.T
	cp        *sandbox.ControlPlane
	kube      client.Client
	dir       string
	namespace string
	env       []string
}

func newWorkspace(t *testing.T) *workspace {
	t.Helper()
	t.Parallel()
	cp := sandboxtest.Named(t, "terraform", sandbox.Options{ControllerManager: true})
	w := &workspace{T: t, cp: cp, dir: t.TempDir(), namespace: sandboxtest.Namespace(t, cp)}
	var err error
	w.kube, err = client.New(cp.Config, client.Options{})
	w.must(err)
	// With no direct method, tofu cannot reach a registry.
	w.write("tofurc", fmt.Sprintf("provider_installation {\n dev_overrides { \"graft-fleet/kubernetes\" = %q }\n filesystem_mirror { path = %q }\n}\n",
		filepath.Dir(sandboxtest.Binary(t, "terraform-provider-kubernetes")), w.dir))
	w.write("versions.tf", "terraform {\n required_providers {\n kubernetes = { source = \"graft-fleet/kubernetes\" }\n }\n}\n")
	w.env = []string{"HOME=" + w.dir, "TF_CLI_CONFIG_FILE=" + filepath.Join(w.dir, "tofurc"), "TF_INPUT=0", "KUBE_CONFIG_PATH=" + filepath.Join(w.dir, "kubeconfig")}
	w.actAs("system:masters")
	return w
}

func (w *workspace) actAs(groups ...string) {
	_, kubeconfig, err := w.cp.User(w.namespace, groups...)
	w.must(err)
	w.write("kubeconfig", string(kubeconfig))
}

func (w *workspace) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *workspace) equal(want, got any) {
	w.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		w.Errorf("(-want +got):\n%s", diff)
	}
}

func (w *workspace) mentions(text string, phrases ...string) {
	w.Helper()
	flat := strings.Join(strings.Fields(text), " ")
	for _, phrase := range phrases {
		if !strings.Contains(flat, phrase) {
			w.Errorf("%q is not in:\n%s", phrase, text)
		}
	}
}

func (w *workspace) omits(text string, phrases ...string) {
	w.Helper()
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			w.Errorf("%q is in:\n%s", phrase, text)
		}
	}
}

func (w *workspace) write(name, content string) {
	w.must(os.WriteFile(filepath.Join(w.dir, name), []byte(content), 0o600))
}

func (w *workspace) read(path string) string {
	content, err := os.ReadFile(path)
	w.must(err)
	return string(content)
}

func (w *workspace) state() string { return w.read(filepath.Join(w.dir, "terraform.tfstate")) }

func (w *workspace) configure(config string) {
	w.write("main.tf", strings.ReplaceAll(config, `"NS"`, `"`+w.namespace+`"`))
}

// edit replaces each old text of the configuration with its new one.
func (w *workspace) edit(oldAndNew ...string) {
	w.Helper()
	config := w.read(filepath.Join(w.dir, "main.tf"))
	for pair := range slices.Chunk(oldAndNew, 2) {
		if !strings.Contains(config, pair[0]) {
			w.Fatalf("the configuration lacks %q", pair[0])
		}
		config = strings.ReplaceAll(config, pair[0], pair[1])
	}
	w.configure(config)
}

func (w *workspace) tofu(wantCode int, command string, arguments ...string) string {
	w.Helper()
	run := exec.CommandContext(w.Context(), sandboxtest.Program(w, "tofu"), append([]string{command, "-no-color"}, arguments...)...)
	run.Dir, run.Env = w.dir, w.env
	output, err := run.CombinedOutput()
	if exit := new(exec.ExitError); err != nil && !errors.As(err, &exit) {
		w.Fatal(err)
	}
	if code := run.ProcessState.ExitCode(); code != wantCode {
		w.Fatalf("tofu %s exited with %d, not %d:\n%s", command, code, wantCode, output)
	}
	return string(output)
}

func (w *workspace) apply(arguments ...string) string {
	w.Helper()
	return w.tofu(0, "apply", append([]string{"-auto-approve"}, arguments...)...)
}

func (w *workspace) failToApply() string {
	w.Helper()
	return w.tofu(1, "apply", "-auto-approve")
}

func (w *workspace) planIsEmpty() string {
	w.Helper()
	return w.tofu(0, "plan", "-detailed-exitcode")
}

func (w *workspace) output(name string) any {
	var state any
	w.must(json.Unmarshal([]byte(w.state()), &state))
	return schema.Get(state, "outputs", name, "value")
}

// writes counts the write requests that tofu has made.
func (w *workspace) writes() int {
	requests, err := w.cp.Requests()
	w.must(err)
	return len(slices.DeleteFunc(slices.Clone(requests), func(r sandbox.Request) bool { return r.User != w.namespace || !r.IsWrite() }))
}

// object names one in the workspace's namespace, by a kind such as "apps/v1 Deployment".
func (w *workspace) object(kind, name string) *unstructured.Unstructured {
	apiVersion, kind, _ := strings.Cut(kind, " ")
	return engine.Stub(schema.Identity{APIVersion: apiVersion, Kind: kind, Namespace: w.namespace, Name: name})
}

func (w *workspace) get(kind, name string, path ...string) any {
	w.Helper()
	live := w.object(kind, name)
	w.must(w.kube.Get(w.Context(), client.ObjectKeyFromObject(live), live))
	return schema.Get(live.Object, path...)
}

func (w *workspace) patch(manager, kind, name, strategicPatch string) {
	w.Helper()
	w.must(w.kube.Patch(w.Context(), w.object(kind, name), client.RawPatch(types.StrategicMergePatchType, []byte(strategicPatch)), client.FieldOwner(manager)))
}

func (w *workspace) create(manager, yaml string) {
	w.Helper()
	objects, err := sandbox.Decode([]byte(strings.ReplaceAll(yaml, `"NS"`, w.namespace)))
	w.must(err)
	for _, object := range objects {
		object.SetNamespace(w.namespace)
		w.must(w.kube.Create(w.Context(), object, client.FieldOwner(manager)))
	}
}

type values = schema.Values

const (
	configMap  = "v1 ConfigMap"
	secret     = "v1 Secret"
	deployment = "apps/v1 Deployment"
)

// metadata returns a metadata block in the workspace's namespace.
func metadata(name string, more ...string) string {
	return fmt.Sprintf("metadata {\n name = %q\n namespace = \"NS\"\n %s\n}\n", name, strings.Join(more, "\n"))
}

func typedResource(typeName, name string, body ...string) string {
	return fmt.Sprintf("resource \"kubernetes_%s\" %q {\n%s\n}\n", typeName, name, strings.Join(body, "\n"))
}

func typedDeployment(spec, container string) string {
	return typedResource("deployment_v1", "web", metadata("web"), `wait_for_rollout = false
spec {
  `+spec+`
  selector { match_labels = { app = "web" } }
  template {
    metadata { labels = { app = "web" } }
    spec {
      container {
        name  = "web"
        image = "web:1"
        `+container+`
      }
    }
  }
}`)
}

func manifest(name, kind, body string, more ...string) string {
	apiVersion, kind, _ := strings.Cut(kind, " ")
	return typedResource("manifest", name, fmt.Sprintf("manifest = {\n apiVersion = %q\n kind = %q\n metadata = { name = %q, namespace = \"NS\", labels = { tier = \"one\" } }\n %s\n}\n%s",
		apiVersion, kind, name, body, strings.Join(more, "\n")))
}

func deploymentManifest(container string) string {
	return manifest("web", deployment, `spec = {
  selector = { matchLabels = { app = "web" } }
  template = { metadata = { labels = { app = "web" } }, spec = { containers = [{ name = "web", image = "web:1", `+container+` }] } }
}`)
}
