package faults

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/httpfault"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
)

var (
	seed   = flag.Uint64("seed", 1, "the seed of the scripts and the faults")
	faults = flag.Int("faults", 40, "how many faults must take effect, over all subjects")
	logs   = flag.String("logs", "", "a folder that keeps the programs' output and the lists of faults")
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

// patience bounds each wait. It is far above what a loaded machine needs.
const patience = 3 * time.Minute

// quickPings shortens client-go's health check of a connection, which takes 45 s by default.
var quickPings = []string{"HTTP2_READ_IDLE_TIMEOUT_SECONDS=1", "HTTP2_PING_TIMEOUT_SECONDS=2"}

// run is one of the two runs of a script. Its name is in that of every namespace that it uses.
type run struct {
	*testing.T
	name string
	dir  string
	// schedule is nil in the run without faults.
	schedule *httpfault.Schedule
	scopes   []scope
	// aliases has pairs: a text that is particular to this run, and what stands for it in a state.
	aliases []string
}

func newRun(t *testing.T, name string) *run {
	return &run{T: t, name: fmt.Sprintf("%s-%04x", name, rand.IntN(1<<16)), dir: t.TempDir()}
}

func (r *run) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatalf("%s: %v", r.name, err)
	}
}

func (r *run) logPath() string { return filepath.Join(r.dir, "output.log") }

func (r *run) output() string {
	text, _ := os.ReadFile(r.logPath()) // There is none before the first program has started.
	return string(text)
}

func (r *run) write(name, content string) string {
	path := filepath.Join(r.dir, name)
	r.must(os.MkdirAll(filepath.Dir(path), 0o700))
	r.must(os.WriteFile(path, []byte(content), 0o700))
	return path
}

// proxy puts the run's faults before a server.
func (r *run) proxy(url string, authority *sandbox.Authority) *httpfault.Proxy {
	proxy, err := httpfault.Start(url, authority, r.schedule)
	r.must(err)
	r.Cleanup(func() { r.must(proxy.Stop()) })
	r.aliases = append(r.aliases, proxy.URL, url)
	return proxy
}

// access returns the configuration of an administrator who has the run's name, and goes through its faults.
func (r *run) access(server *sandbox.ControlPlane) *rest.Config {
	config, _, err := server.User(r.name, "system:masters")
	r.must(err)
	return r.proxy(server.Config.Host, server.CA).Config(config)
}

func (r *run) kubeconfig(context string, config *rest.Config) string {
	text, err := sandbox.Kubeconfig(context, config)
	r.must(err)
	return string(text)
}

// own puts the run's name in the place of RUN.
func (r *run) own(text string) string { return strings.ReplaceAll(text, "RUN", r.name) }

// apply sends manifests as their author would.
func (r *run) apply(server *sandbox.ControlPlane, format string, args ...any) {
	r.Helper()
	r.must(server.Apply(r.Context(), fmt.Appendf(nil, r.own(format), args...)))
}

func (r *run) resource(server *sandbox.ControlPlane, resource schema.GroupVersionResource, namespace string) dynamic.ResourceInterface {
	client, err := dynamic.NewForConfig(server.Config)
	r.must(err)
	return client.Resource(resource).Namespace(r.own(namespace))
}

// at returns the client for an object of the run's state.
func (r *run) at(id objectID) dynamic.ResourceInterface {
	for _, s := range r.scopes {
		if i := slices.IndexFunc(s.resources, func(g schema.GroupVersionResource) bool { return g.Resource == id.resource }); s.server.Name == id.server && i >= 0 {
			return r.resource(s.server, s.resources[i], id.namespace)
		}
	}
	r.Fatalf("%s is in no scope", id)
	return nil
}

func (r *run) patch(id objectID, mergePatch string) {
	r.Helper()
	_, err := r.at(id).Patch(r.Context(), id.name, types.MergePatchType, []byte(mergePatch), metav1.PatchOptions{FieldManager: "kubectl-patch"})
	r.must(err)
}

func (r *run) delete(id objectID) {
	r.Helper()
	await(r.T, func() error { return r.at(id).Delete(r.Context(), id.name, metav1.DeleteOptions{}) })
}

// trial plays a script in rounds, in a run without faults and in one with them.
type trial struct {
	*testing.T
	calm, rough *run
	random      *rand.Rand
	round       int
	// last is the rough run's state after the last round.
	last state
	// keys are those that the person has set.
	keys []personsKey
	// audited is how far each server's audit log has been checked.
	audited map[string]int
	deck    []httpfault.Kind
}

func newTrial(t *testing.T, subject string, plan httpfault.Plan) *trial {
	tr := &trial{
		T: t, calm: newRun(t, "calm-"+subject), rough: newRun(t, "rough-"+subject),
		random: rand.New(rand.NewPCG(*seed, 1)), audited: map[string]int{}, deck: plan.Deck,
	}
	plan.Seed = *seed
	tr.rough.schedule = httpfault.NewSchedule(plan)
	t.Cleanup(func() {
		log := tr.rough.schedule.Log()
		if *logs != "" {
			tr.rough.must(errors.Join(os.MkdirAll(*logs, 0o700),
				os.WriteFile(filepath.Join(*logs, subject+"-calm.log"), []byte(tr.calm.output()), 0o600),
				os.WriteFile(filepath.Join(*logs, subject+"-rough.log"), []byte(tr.rough.output()), 0o600),
				os.WriteFile(filepath.Join(*logs, subject+"-faults.log"), []byte(strings.Join(log, "\n")+"\n"), 0o600)))
		}
		if t.Failed() {
			output := tr.rough.output()
			t.Logf("the last output:\n%s\nthe last faults:\n%s", output[max(0, len(output)-2000):], strings.Join(log[max(0, len(log)-20):], "\n"))
			t.Logf("failed in round %d; to repeat: make soak SEED=%d FAULTS=%d", tr.round, *seed, *faults)
		}
	})
	return tr
}

func (tr *trial) both(do func(*run)) {
	do(tr.calm)
	do(tr.rough)
}

// play calls round until the subject's share of the faults has taken effect, and every kind among them.
func (tr *trial) play(percent, perRound, leastRounds int, round func()) {
	want := (*faults*percent + 99) / 100
	for ; ; tr.round++ {
		fired, total := tr.rough.schedule.Fired(), 0
		for count := range maps.Values(fired) {
			total += count
		}
		missing := slices.DeleteFunc(slices.Clone(tr.deck), func(kind httpfault.Kind) bool { return fired[kind] > 0 })
		if total >= want && len(missing) == 0 && tr.round >= leastRounds {
			tr.Logf("seed %d: %d faults in %d rounds: %v", *seed, total, tr.round, fired)
			break
		}
		if tr.round > want+30 {
			tr.Fatalf("only %d of %d faults took effect, and none of %q", total, want, missing)
		}
		tr.rough.schedule.Allow(perRound)
		round()
	}
	tr.rough.schedule.Allow(0)
}

// personEdits gives a new key to some of the objects that the last round left, apart from those that are about to go.
func (tr *trial) personEdits(count int, going func(objectID) bool) (edits []func(*run)) {
	ids := slices.DeleteFunc(tr.last.ids(), func(id objectID) bool { return going(id) || id.namespace == "" || id.isRecord() })
	tr.keys = slices.DeleteFunc(tr.keys, func(key personsKey) bool { return going(key.object) })
	for i := 0; i < count && len(ids) > 0; i++ {
		key := personsKey{object: ids[tr.random.IntN(len(ids))], path: []string{"metadata", "labels", fmt.Sprintf("person-%d-%d", tr.round, i)}}
		// An annotation would raise a Deployment's generation, which counts its rollouts.
		switch choice := tr.random.IntN(3); {
		case choice == 0 && key.object.resource != "deployments":
			key.path[1] = "annotations"
		case choice == 1 && (key.object.resource == "secrets" || key.object.resource == "configmaps"):
			key.path = []string{"data", key.path[2]}
		}
		tr.keys = append(tr.keys, key)
		patch := &unstructured.Unstructured{Object: map[string]any{}}
		tr.rough.must(unstructured.SetNestedField(patch.Object, personsValue, key.path...))
		edits = append(edits, func(r *run) { r.patch(key.object, encode(patch.Object)) })
	}
	return edits
}

// check ends a round, with the states that the two runs have reached. restored are objects that the person deleted.
func (tr *trial) check(calm, rough state, restored ...objectID) {
	tr.Helper()
	deleted := tr.rough.deletions(tr.audited)
	err := errors.Join(differences(calm, rough), lostKeys(tr.keys, rough), needlessDeletions(deleted, calm), recreations(tr.last, rough, restored), leaksIn(rough))
	if err != nil {
		tr.Fatal(err)
	}
	tr.last = rough
}

// checkOutput looks at all that the programs have said, in their output and in events.
func (tr *trial) checkOutput() {
	tr.both(func(r *run) {
		output := r.output()
		if output == "" || strings.Contains(output, "panic") || strings.Contains(output, "DATA RACE") {
			r.Errorf("%s: the output is empty, or tells of a panic or a race", r.name)
		}
		r.must(leak("the output", output))
		for _, s := range r.scopes {
			events, err := s.server.Client.CoreV1().Events(r.own(s.namespace)).List(r.Context(), metav1.ListOptions{})
			r.must(err)
			r.must(leak("an event", encode(events)))
		}
	})
}

// await fails the test unless check succeeds in time.
func await(t *testing.T, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(200 * time.Millisecond) {
		if err := check(); err == nil {
			return
		} else if time.Now().After(deadline) || t.Failed() {
			t.Fatal(err)
		}
	}
}
