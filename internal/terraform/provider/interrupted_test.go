package provider

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// killable starts the provider through a script that tells its process ID.
func (w *workspace) killable() (kill func() error) {
	binary := sandboxtest.Binary(w, "terraform-provider-kubernetes")
	script := filepath.Join(w.TempDir(), filepath.Base(binary))
	w.must(os.WriteFile(script, fmt.Appendf(nil, "#!/bin/sh\necho $$ > provider.pid\nexec %q \"$@\"\n", binary), 0o700))
	w.write("tofurc", strings.Replace(w.read(filepath.Join(w.dir, "tofurc")), filepath.Dir(binary), filepath.Dir(script), 1))
	return func() error {
		pid, err := strconv.Atoi(strings.TrimSpace(w.read(filepath.Join(w.dir, "provider.pid"))))
		if err != nil {
			return err
		}
		process, err := os.FindProcess(pid)
		if err != nil {
			return err
		}
		return process.Kill()
	}
}

func (w *workspace) notes() []string {
	notes, err := filepath.Glob(filepath.Join(w.dir, ".terraform", "graft-creations", "*", "*", "*-*"))
	w.must(err)
	return notes
}

func TestTheNextApplyKeepsWhatAKilledProviderCreatedAndNothingElse(t *testing.T) {
	w := newWorkspace(t)
	w.create(ownership.ManagerGraftTerraform, `{apiVersion: v1, kind: ConfigMap, metadata: {name: older}}`)
	time.Sleep(time.Second) // The server dates objects in seconds.
	const unanswered = 6
	var held atomic.Int32
	kill := w.killable()
	w.behindGateway(func(response http.ResponseWriter, request *http.Request, server http.Handler) {
		name := path.Base(request.URL.Path)
		if request.Method != http.MethodPatch || name == "answered" || held.Load() == unanswered {
			server.ServeHTTP(response, request)
			return
		}
		if name != "unsent" && name != "strangers" {
			server.ServeHTTP(httptest.NewRecorder(), request)
		}
		if held.Add(1) == unanswered {
			if err := kill(); err != nil {
				t.Error(err)
			}
		}
		_, _ = io.Copy(io.Discard, request.Body) // Until then, the gateway does not see the client leave.
		<-request.Context().Done()
	})
	const later = "depends_on = [kubernetes_config_map_v1.answered]"
	config := typedResource("config_map_v1", "answered", metadata("answered")) + manifest("raw", configMap, `data = { old = "1" }`, later)
	for _, name := range []string{"typed", "unsent", "older", "strangers", "twice"} {
		config += typedResource("config_map_v1", name, metadata(name), `data = { old = "1" }`, later)
	}
	w.configure(config)
	w.failToApply()
	uid := w.get(configMap, "typed", "metadata", "uid")
	w.create("kubectl-create", `{apiVersion: v1, kind: ConfigMap, metadata: {name: strangers}, data: {a: b}}`)
	w.patch("kubectl-edit", configMap, "typed", `{"data": {"person": "p"}}`)

	w.configure(typedResource("config_map_v1", "typed", metadata("typed")))
	w.env = append(w.env, "TF_WORKSPACE=other")
	w.mentions(w.failToApply(), "typed already exists")
	w.env = w.env[:len(w.env)-1]

	w.configure(strings.ReplaceAll(config, "{ old =", "{ new =") +
		typedResource("config_map_v1", "twin", metadata("answered")) + typedResource("config_map_v1", "again", metadata("twice")))
	shown := strings.Join(strings.Fields(w.tofu(1, "apply", "-auto-approve", "-refresh=false")), " ")
	w.mentions(shown, "older already exists", "strangers already exists", "answered already exists", "twice already exists")
	w.equal([]int{4, 4}, []int{strings.Count(shown, "already exists"), strings.Count(shown, "Creation complete")})
	w.equal(uid, w.get(configMap, "typed", "metadata", "uid"))
	w.equal(values{"new": "1", "person": "p"}, w.get(configMap, "typed", "data"))
	w.equal(values{"new": "1"}, w.get(configMap, "raw", "data"))
	w.equal([]string(nil), w.notes())
}

func TestACreateWhoseReplyIsLostOutlastsFailingReads(t *testing.T) {
	w := newWorkspace(t)
	var briefReads atomic.Int32
	var recovered atomic.Bool
	w.behindGateway(func(response http.ResponseWriter, request *http.Request, server http.Handler) {
		switch name := path.Base(request.URL.Path); {
		case recovered.Load():
			server.ServeHTTP(response, request)
		case request.Method == http.MethodPatch:
			server.ServeHTTP(httptest.NewRecorder(), request)
			response.WriteHeader(http.StatusGatewayTimeout)
		case name == "lasting" || (name == "brief" && briefReads.Add(1) <= 2):
			response.WriteHeader(http.StatusInternalServerError)
		default:
			server.ServeHTTP(response, request)
		}
	})
	w.configure(typedResource("config_map_v1", "brief", metadata("brief")) + typedResource("config_map_v1", "lasting", metadata("lasting")))
	w.mentions(w.failToApply(), "brief: Creation complete")
	recovered.Store(true)
	w.mentions(w.apply(), "lasting: Creation complete", "1 added")
	w.equal([]string(nil), w.notes())
}
