package onboarding_test

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
	"github.com/graft-fleet/graft/internal/expect"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/garden"
)

const bindingName = "greenhouse:system:cluster-admin"

// server is shared by the tests, whose organizations therefore share one binding.
func (f *fixture) server() *sandbox.ControlPlane { return f.fleet.Server(f, "first") }

func (f *fixture) user(cluster string) string {
	return "greenhouse:system:serviceaccount:" + f.org + ":" + cluster
}

func (f *fixture) isOwn(subject rbacv1.Subject) bool {
	return strings.Contains(subject.Name, ":"+f.org+":")
}

// bound waits until the organization's users in the binding are exactly these.
func (f *fixture) bound(server *sandbox.ControlPlane, want ...string) (binding *rbacv1.ClusterRoleBinding) {
	f.Helper()
	f.eventually(func() (err error) {
		binding, err = server.Client.RbacV1().ClusterRoleBindings().Get(f.Context(), bindingName, metav1.GetOptions{})
		f.must(client.IgnoreNotFound(err))
		var got []string
		for _, subject := range binding.Subjects {
			if f.isOwn(subject) && subject.Kind == rbacv1.UserKind && binding.RoleRef.Name == "cluster-admin" {
				got = append(got, subject.Name)
			}
		}
		slices.Sort(got)
		return differ(want, got)
	})
	return binding
}

func (f *fixture) unbind() {
	f.Helper()
	bindings := f.server().Client.RbacV1().ClusterRoleBindings()
	f.must(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		binding, err := bindings.Get(f.Context(), bindingName, metav1.GetOptions{})
		f.must(err)
		binding.Subjects = slices.DeleteFunc(binding.Subjects, f.isOwn)
		_, err = bindings.Update(f.Context(), binding, metav1.UpdateOptions{})
		return err
	}))
}

func isBound(secret *corev1.Secret) error {
	return expect.Contains(secret.Annotations[shootgrafter.AnnotationShootAccess], `"bound":true`)
}

func TestRestartOnASettledFleetWritesNothing(t *testing.T) {
	f := newFixture(t)
	web := f.shoot("web", garden.ShootOptions{Server: f.server(), Labels: kv{"a.example/x": "1", "a.example/y": "2"}})
	f.shoot("asleep", garden.ShootOptions{Hibernated: true})
	f.shoot("early", garden.ShootOptions{NoCA: true})
	f.shoot("odd", garden.ShootOptions{Workerless: true})
	f.setIssuers(issuer("https://hub.example", "greenhouse:"))
	f.run(spec{
		EnableRBAC: new(true), AuthenticationConfigMapName: "auth", ShootSelector: selecting(nil, "object.spec.provider.workers[0].maximum > 1.0"),
		PropagateLabels: []string{"a.example/*"}, AdditionalLabels: kv{"a": "1", "b": "2"}, AdditionalAnnotations: kv{"c": "3", "d": ""},
	})
	f.secret("web", isBound)
	f.playGreenhouse("web")
	f.listed("ci", "web", onboarded)
	f.event(corev1.EventTypeWarning, "CELFilterError", "odd")
	f.noWrites(f.restart)
	f.equal(1, web.AdminKubeconfigs())
}

func TestOrganizationsShareABindingAndChangeOnlyTheirOwnSubject(t *testing.T) {
	f := newFixture(t)
	other := newOrganization(t)
	f.shoot("web", garden.ShootOptions{Server: f.server()})
	other.setCredential("garden", f.project.Admin.Kubeconfig)
	f.run(spec{EnableRBAC: new(true)})
	other.run(spec{EnableRBAC: new(true), GardenNamespace: f.project.Namespace, ClusterNameTemplate: "our-{shoot}"})
	f.bound(f.server(), f.user("web"))
	other.bound(f.server(), other.user("our-web"))

	f.patchSpec(`{"enableRBAC":false}`)
	f.bound(f.server())
	f.secret("web", hasAnnotation(shootgrafter.AnnotationShootAccess, ""))
	f.event(corev1.EventTypeNormal, "RBACUpdated", "web")
	other.bound(f.server(), other.user("our-web"))
}

func TestBindingIsCreatedReplacedAndDeletedWithItsLastSubject(t *testing.T) {
	f := newFixture(t)
	server := f.fleet.Server(t, "second")
	bindings := server.Client.RbacV1().ClusterRoleBindings()
	f.must(client.IgnoreNotFound(bindings.Delete(f.Context(), bindingName, metav1.DeleteOptions{})))
	f.shoot("web", garden.ShootOptions{Server: server})
	f.run(spec{EnableRBAC: new(true)})
	f.secret("web", isBound)
	f.event(corev1.EventTypeNormal, "RBACCreated", "web")
	f.patchSpec(`{"enableRBAC":false}`)
	f.secret("web", hasAnnotation(shootgrafter.AnnotationShootAccess, ""))

	_, err := bindings.Create(f.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: bindingName}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "view"},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: "viewer"}},
	}, metav1.CreateOptions{})
	f.must(err)
	f.patchSpec(`{"enableRBAC":true}`)
	f.equal(1, len(f.bound(server, f.user("web")).Subjects))
}

func TestBindingIsRestoredWhenAccessIsLostOrAReconcileIsAsked(t *testing.T) {
	f := newFixture(t)
	shoot := f.shoot("web", garden.ShootOptions{Server: f.server()})
	f.run(spec{EnableRBAC: new(true)})
	f.secret("web", isBound)
	f.playGreenhouse("web")
	const request = `{"metadata":{"annotations":{"shoot-grafter.cloudoperators.dev/reconcile":"true"}}}`

	f.unbind()
	f.patch(&shootgrafter.CareInstruction{}, "ci", person, request)
	f.await("ci", func(ci *shootgrafter.CareInstruction) error { return differ(kv{}, ci.Annotations) })
	f.bound(f.server(), f.user("web"))
	f.reconciled(shoot, 0)

	f.secret("web", isBound)
	f.unbind()
	f.patch(&greenhouse.Cluster{}, "web", person, request)
	f.bound(f.server(), f.user("web"))
	f.eventually(func() error {
		cluster := &greenhouse.Cluster{}
		f.must(f.hub.Get(f.Context(), f.key("web"), cluster))
		return differ(kv{}, cluster.Annotations)
	})
	f.reconciled(shoot, 1)

	f.unbind()
	f.setConditions("web", meta.False(greenhouse.PermissionsVerified, "", "denied"), meta.False(meta.Ready, "", "denied"))
	f.bound(f.server(), f.user("web"))
	f.setConditions("web", meta.True(greenhouse.PermissionsVerified, "", ""), meta.True(meta.Ready, "", ""))
	f.ready()
	f.noWrites(f.restart)
	f.equal(4, shoot.AdminKubeconfigs())
	f.reconciled(shoot, 1)
}

func TestDeadShootIsRetriedAndHoldsUpNoOther(t *testing.T) {
	f := newFixture(t)
	silent, refusing := f.proxy(f.server().Config.Host), f.proxy(f.server().Config.Host)
	silent.Silence()
	refusing.Refuse()
	f.must(f.shoot("a-silent", garden.ShootOptions{Server: f.server()}).SetAddress(f.Context(), silent.URL))
	down := f.shoot("b-down", garden.ShootOptions{Server: f.server()})
	f.must(down.SetAddress(f.Context(), refusing.URL))
	f.shoot("c-fine", garden.ShootOptions{Server: f.server()})
	f.run(spec{EnableRBAC: new(true)})
	f.bound(f.server(), f.user("c-fine"))
	f.listed("ci", "b-down", failed, "ClusterRoleBinding")
	f.event(corev1.EventTypeWarning, "RBACOperationFailed", "b-down")

	silent.Pass()
	refusing.Pass()
	f.bound(f.server(), f.user("a-silent"), f.user("b-down"), f.user("c-fine"))
	f.equal(1, down.AdminKubeconfigs())
}

func TestHibernatedOrTerminatingShootKeepsItsSecretAndIsNotDialled(t *testing.T) {
	f := newFixture(t)
	asleep := f.shoot("asleep", garden.ShootOptions{Server: f.server(), Hibernated: true})
	going := f.shoot("going", garden.ShootOptions{Server: f.server()})
	late := f.shoot("late", garden.ShootOptions{Server: f.server()})
	f.must(late.Terminate(f.Context()))
	f.setIssuers(issuer("https://hub.example", "greenhouse:"))
	f.run(spec{})
	f.secret("going")
	f.must(going.Terminate(f.Context()))
	f.listed("ci", "going", failed, "being deleted")

	f.patchSpec(`{"enableRBAC":true,"authenticationConfigMapName":"auth","additionalLabels":{"a":"1"}}`)
	f.secret("asleep", hasLabels(kv{"a": "1"}))
	f.listed("ci", "asleep", failed, "hibernated")
	f.listed("ci", "late", excluded, "being deleted")
	f.settle()
	f.equal(0, len(f.requests(f.fleet.Garden.ControlPlane, sandbox.Request.IsWrite)))
	f.must(f.noSecret("late"))

	f.must(asleep.SetHibernated(f.Context(), false))
	f.bound(f.server(), f.user("asleep"))
	f.pointsAt(asleep, "ci-greenhouse-auth")
}

func TestViewerCredentialIsEnoughForTheSecretAndExplainsTheBinding(t *testing.T) {
	f := newFixture(t)
	f.shoot("web", garden.ShootOptions{Server: f.server()})
	f.setCredential("garden", f.project.Viewer.Kubeconfig)
	f.run(spec{EnableRBAC: new(true)})
	f.playGreenhouse("web")
	f.listed("ci", "web", onboarded, "spec.enableRBAC", "forbidden")
	f.event(corev1.EventTypeWarning, "ShootClientFetchFailed", "web")
	f.condition("ci", meta.Ready, metav1.ConditionFalse, "ShootsReconciledError", "forbidden")
	f.patchSpec(`{"enableRBAC":false}`)
	f.ready()
}
