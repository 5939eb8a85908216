package onboarding_test

import (
	"context"
	"encoding/base64"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
	"github.com/graft-fleet/graft/internal/controller"
	"github.com/graft-fleet/graft/internal/controller/controllertest"
	"github.com/graft-fleet/graft/internal/expect"
	"github.com/graft-fleet/graft/internal/fleet/onboarding"
	"github.com/graft-fleet/graft/internal/fleet/remote"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/garden"
	"github.com/graft-fleet/graft/internal/sandbox/netfault"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
	"github.com/graft-fleet/graft/pkg/ownership"
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so the number of cores is too low a default. The command line still wins.
	if err := flag.Set("test.parallel", "12"); err != nil {
		panic(err)
	}
	sandboxtest.Main(m)
}

type (
	kv   = map[string]string
	spec = shootgrafter.CareInstructionSpec
)

const (
	onboarded = shootgrafter.ShootOnboarded
	failed    = shootgrafter.ShootFailed
	excluded  = shootgrafter.ShootExcluded

	person = "kubectl-edit"
	// quietPeriod outlasts the delays of events and of the status.
	quietPeriod = 800 * time.Millisecond
)

// fixture is an organization in the hub and a project in the garden. The test itself plays Greenhouse.
type fixture struct {
	testing.TB
	fleet       sandboxtest.SharedFleet
	hubServer   *sandbox.ControlPlane
	hub, garden client.Client
	org         string
	project     *garden.Project
	shard       string
	stop        func()
	// since keeps an earlier run of the same test out of the audit log.
	since time.Time
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	return newOrganization(t)
}

func newOrganization(t testing.TB) *fixture {
	hub := sandboxtest.Fleet(t).Hub.ControlPlane
	controllertest.InstallCRDs(t, hub)
	return newOrganizationIn(t, hub)
}

func newOrganizationIn(t testing.TB, hub *sandbox.ControlPlane) *fixture {
	fleet := sandboxtest.Fleet(t)
	f := &fixture{
		TB: t, fleet: fleet, hubServer: hub, hub: controllertest.Client(t, hub.Config), garden: controllertest.Client(t, fleet.Garden.Config),
		org: sandboxtest.Namespace(t, hub), project: fleet.Project(t), since: time.Now(),
	}
	f.setCredential("garden", f.project.Admin.Kubeconfig)
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) equal(want, got any) {
	f.Helper()
	f.must(differ(want, got))
}

func differ(want, got any) error {
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		return fmt.Errorf("(-want +got):\n%s", diff)
	}
	return nil
}

func (f *fixture) eventually(check func() error) {
	f.Helper()
	sandboxtest.Eventually(f, check)
}

func (f *fixture) pool() *remote.Pool {
	pool := remote.NewPool(remote.Policy{}, remote.DefaultTurns)
	pool.UserAgent = controllertest.UserAgent(f)
	return pool
}

func (f *fixture) start() {
	f.Helper()
	options := controller.Options{Namespaces: []string{f.org}, Shard: f.shard}
	f.stop = controllertest.Start(f, operatorConfig(f, f.hubServer), options, func(ctx context.Context, rt *controller.Runtime) error {
		return onboarding.Setup(ctx, rt, onboarding.Options{Pool: f.pool()})
	})
}

func (f *fixture) named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: f.org, Name: name}
}

func (f *fixture) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: f.org, Name: name}
}

func (f *fixture) setCredential(name string, kubeconfig []byte) {
	f.Helper()
	secret := &corev1.Secret{ObjectMeta: f.named(name), Data: map[string][]byte{"kubeconfig": kubeconfig}}
	if err := f.hub.Update(f.Context(), secret); err != nil {
		f.must(f.hub.Create(f.Context(), secret))
	}
}

func (f *fixture) kubeconfig(config *rest.Config) []byte {
	f.Helper()
	kubeconfig, err := sandbox.Kubeconfig("garden", config)
	f.must(err)
	return kubeconfig
}

func (f *fixture) proxy(url string) *netfault.Proxy {
	f.Helper()
	proxy, err := netfault.Start(url)
	f.must(err)
	f.Cleanup(func() { f.must(proxy.Stop()) })
	return proxy
}

// instruction returns a CareInstruction for the fixture's project. Unlike in the CRD, RBAC is off by default.
func (f *fixture) instruction(name string, s spec) *shootgrafter.CareInstruction {
	if s.GardenClusterKubeConfigSecretName == nil && s.GardenClusterName == "" {
		s.GardenClusterKubeConfigSecretName = &meta.SecretKeyReference{Name: "garden", Key: "kubeconfig"}
	}
	if s.GardenNamespace == "" {
		s.GardenNamespace = f.project.Namespace
	}
	if s.EnableRBAC == nil {
		s.EnableRBAC = new(false)
	}
	return &shootgrafter.CareInstruction{ObjectMeta: f.named(name), Spec: s}
}

func (f *fixture) instruct(name string, s spec) {
	f.Helper()
	f.must(f.hub.Create(f.Context(), f.instruction(name, s)))
}

// run creates the CareInstruction "ci" and starts the operator.
func (f *fixture) run(s spec) {
	f.Helper()
	f.instruct("ci", s)
	f.start()
}

func (f *fixture) patch(obj client.Object, name, manager, patch string) {
	f.Helper()
	obj.SetNamespace(f.org)
	obj.SetName(name)
	f.must(f.hub.Patch(f.Context(), obj, client.RawPatch(types.MergePatchType, []byte(patch)), client.FieldOwner(manager)))
}

func (f *fixture) patchSpec(format string, args ...any) {
	f.Helper()
	f.patch(&shootgrafter.CareInstruction{}, "ci", person, `{"spec":`+fmt.Sprintf(format, args...)+`}`)
}

func (f *fixture) shoot(name string, options garden.ShootOptions) *garden.Shoot {
	f.Helper()
	if options.Name = name; options.Namespace == "" {
		options.Namespace = f.project.Namespace
	}
	return f.fleet.Shoot(f, options)
}

// secondProject returns a further project in which the fixture's credential is valid.
func (f *fixture) secondProject() string {
	f.Helper()
	namespace := f.fleet.Project(f).Namespace
	_, err := f.fleet.Garden.AddMember(f.Context(), namespace, f.project.Admin.User, garden.RoleAdmin)
	f.must(err)
	return namespace
}

// secret waits until a Secret exists and passes the checks.
func (f *fixture) secret(name string, checks ...func(*corev1.Secret) error) (secret *corev1.Secret) {
	f.Helper()
	f.eventually(func() error {
		secret = &corev1.Secret{}
		err := f.hub.Get(f.Context(), f.key(name), secret)
		for _, check := range checks {
			if err == nil {
				err = check(secret)
			}
		}
		return err
	})
	return secret
}

// hasLabels checks all labels but the ownership label.
func hasLabels(want kv) func(*corev1.Secret) error {
	return func(secret *corev1.Secret) error {
		got := secret.DeepCopy().Labels
		delete(got, shootgrafter.LabelCareInstruction)
		return differ(want, got)
	}
}

// hasAnnotation takes "" for an absent key.
func hasAnnotation(key, want string) func(*corev1.Secret) error {
	return func(secret *corev1.Secret) error { return differ(kv{key: want}, kv{key: secret.Annotations[key]}) }
}

func hasCA(bundle []byte) func(*corev1.Secret) error {
	return func(secret *corev1.Secret) error {
		return differ(base64.StdEncoding.EncodeToString(bundle), string(secret.Data["ca.crt"]))
	}
}

func isFor(shoot *garden.Shoot) func(*corev1.Secret) error {
	return func(secret *corev1.Secret) error {
		return expect.Contains(secret.Annotations[shootgrafter.AnnotationShoot], string(shoot.UID))
	}
}

func (f *fixture) absent(name string, obj client.Object) error {
	if err := f.hub.Get(f.Context(), f.key(name), obj); !apierrors.IsNotFound(err) {
		return fmt.Errorf("%T %s is not absent (error: %w)", obj, name, err)
	}
	return nil
}

func (f *fixture) noSecret(name string) error { return f.absent(name, &corev1.Secret{}) }

// playGreenhouse does for a Secret what the hub would: it adds its own keys, and a Ready Cluster.
func (f *fixture) playGreenhouse(name string) {
	f.Helper()
	secret := f.secret(name)
	f.patch(&corev1.Secret{}, name, ownership.ManagerGreenhouse,
		fmt.Sprintf(`{"metadata":{"annotations":{%q:"today"}},"data":{"greenhousekubeconfig":"aHVi"}}`, greenhouse.AnnotationTokenLastUpdated))
	f.createCluster(name, secret.Labels)
	f.setConditions(name, meta.True(meta.Ready, "", ""))
}

func (f *fixture) createCluster(name string, labels kv) {
	f.Helper()
	cluster := &greenhouse.Cluster{ObjectMeta: f.named(name), Spec: greenhouse.ClusterSpec{AccessMode: greenhouse.AccessModeDirect}}
	cluster.Labels = labels
	f.must(f.hub.Create(f.Context(), cluster, client.FieldOwner(ownership.ManagerGreenhouse)))
}

func (f *fixture) setConditions(name string, conditions ...meta.Condition) {
	f.Helper()
	cluster := &greenhouse.Cluster{}
	f.must(f.hub.Get(f.Context(), f.key(name), cluster))
	patch := client.MergeFrom(cluster.DeepCopy())
	cluster.Status.StatusConditions.Set(conditions...)
	f.must(f.hub.Status().Patch(f.Context(), cluster, patch, client.FieldOwner(ownership.ManagerGreenhouse)))
}

// await waits until a CareInstruction passes a check.
func (f *fixture) await(name string, check func(*shootgrafter.CareInstruction) error) (ci *shootgrafter.CareInstruction) {
	f.Helper()
	f.eventually(func() error {
		ci = &shootgrafter.CareInstruction{}
		f.must(f.hub.Get(f.Context(), f.key(name), ci))
		return check(ci)
	})
	return ci
}

// listed waits until a status lists a Shoot exactly once, in that state and with those words.
func (f *fixture) listed(instruction, shoot string, state shootgrafter.ShootState, words ...string) *shootgrafter.CareInstruction {
	f.Helper()
	return f.await(instruction, func(ci *shootgrafter.CareInstruction) error {
		entries := slices.DeleteFunc(slices.Clone(ci.Status.Shoots), func(s shootgrafter.ShootStatus) bool { return s.Name != shoot })
		if len(entries) != 1 || entries[0].Status != state {
			return fmt.Errorf("want %s once as %s, in %+v", shoot, state, ci.Status)
		}
		return expect.Contains(entries[0].Message, words...)
	})
}

func (f *fixture) condition(instruction, conditionType string, status metav1.ConditionStatus, reason string, words ...string) *shootgrafter.CareInstruction {
	f.Helper()
	return f.await(instruction, func(ci *shootgrafter.CareInstruction) error {
		got := ci.Status.StatusConditions.Get(conditionType)
		if got.Status != status || got.Reason != reason {
			return fmt.Errorf("want %s/%s, got %+v", status, reason, got)
		}
		return expect.Contains(got.Message, words...)
	})
}

func (f *fixture) ready() *shootgrafter.CareInstruction {
	f.Helper()
	return f.condition("ci", meta.Ready, metav1.ConditionTrue, "Ready")
}

func (f *fixture) events(reason string) []eventsv1.Event {
	f.Helper()
	var list eventsv1.EventList
	f.must(f.hub.List(f.Context(), &list, client.InNamespace(f.org)))
	return slices.DeleteFunc(list.Items, func(e eventsv1.Event) bool { return e.Reason != reason })
}

// event waits for an event about one Shoot.
func (f *fixture) event(eventType, reason, shoot string) {
	f.Helper()
	f.eventually(func() error {
		for _, e := range f.events(reason) {
			if e.Type == eventType && e.Action == reason && e.Regarding.Kind == "CareInstruction" && e.Related != nil && e.Related.Name == shoot {
				return expect.Contains(e.Note, shoot)
			}
		}
		return fmt.Errorf("no %s event %s about %s", eventType, reason, shoot)
	})
}

// requests returns those of this test's operators.
func (f *fixture) requests(server *sandbox.ControlPlane, keep func(sandbox.Request) bool) []sandbox.Request {
	f.Helper()
	all, err := server.Requests()
	f.must(err)
	return slices.DeleteFunc(slices.Clone(all), func(r sandbox.Request) bool {
		return r.UserAgent != controllertest.UserAgent(f) || r.Time.Before(f.since) || !keep(r)
	})
}

// writes returns all that the operator has sent to the hub and the garden. Nothing reaches a Shoot without one of them.
func (f *fixture) writes() []string {
	f.Helper()
	var lines []string
	for _, r := range slices.Concat(f.requests(f.hubServer, sandbox.Request.IsWrite), f.requests(f.fleet.Garden.ControlPlane, sandbox.Request.IsWrite)) {
		lines = append(lines, r.Verb+" "+r.URI)
	}
	return lines
}

// settle waits until the operator has stopped writing, and returns its writes.
func (f *fixture) settle() (writes []string) {
	f.Helper()
	f.eventually(func() error {
		writes = f.writes()
		time.Sleep(quietPeriod)
		return differ(writes, f.writes())
	})
	return writes
}

// noWrites checks that an action on a settled fleet leads to none.
func (f *fixture) noWrites(action func()) {
	f.Helper()
	before := f.settle()
	action()
	f.equal(before, f.settle())
}

func (f *fixture) shootWatches() []sandbox.Request {
	return f.requests(f.fleet.Garden.ControlPlane, func(r sandbox.Request) bool { return r.Verb == "watch" && r.Resource == "shoots" })
}

// rewatching runs an action, and waits for the new watch that it leads to.
func (f *fixture) rewatching(action func()) {
	f.Helper()
	before := len(f.shootWatches())
	action()
	f.eventually(func() error { return differ(true, len(f.shootWatches()) > before) })
}

func (f *fixture) restart() {
	f.Helper()
	f.stop()
	f.rewatching(f.start)
}
