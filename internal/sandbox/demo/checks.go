package demo

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/fleet"
)

const (
	organizationClient = "oidc"
	overrideClient     = "oidc-shop-team"

	personsAnnotation = "example.com/on-call"
	personsValue      = "shop-team"
)

// expect reads an object of the organization and judges it.
func expect[T any, P interface {
	*T
	client.Object
}](ctx context.Context, e *Example, name string, judge func(P) error) error {
	object := P(new(T))
	if err := e.Client.Get(ctx, client.ObjectKey{Namespace: Organization, Name: name}, object); err != nil {
		return err
	}
	if err := judge(object); err != nil {
		kind, _ := e.Client.GroupVersionKindFor(object) // The read has just used it.
		return fmt.Errorf("%s %s: %w", kind.Kind, name, err)
	}
	return nil
}

func equal[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s is %q, want %q", what, fmt.Sprint(got), fmt.Sprint(want))
	}
	return nil
}

// hasCondition checks a condition's status, and its reason if one is given.
func hasCondition(conditions meta.StatusConditions, want meta.Condition) error {
	got := conditions.Get(want.Type)
	if got.Status != want.Status || want.Reason != "" && got.Reason != want.Reason {
		return fmt.Errorf("%s is %s/%s (%s), want %s/%s", want.Type, got.Status, got.Reason, got.Message, want.Status, want.Reason)
	}
	return nil
}

func isReady(conditions meta.StatusConditions) error {
	return hasCondition(conditions, meta.True(meta.Ready, "", ""))
}

// absent turns the result of a read into an error unless the server said that there is no such object.
func absent(what string, err error) error {
	if err == nil {
		return fmt.Errorf("%s exists", what)
	}
	return client.IgnoreNotFound(err)
}

func hasShoot(name string, state shootgrafter.ShootState) func(*shootgrafter.CareInstruction) error {
	return func(instruction *shootgrafter.CareInstruction) error {
		status := instruction.Status
		if !slices.ContainsFunc(status.Shoots, func(s shootgrafter.ShootStatus) bool { return s.Name == name && s.Status == state }) {
			return errors.Join(fmt.Errorf("%s is not %s in %v", name, state, status.Shoots), isReady(status.StatusConditions))
		}
		return isReady(status.StatusConditions)
	}
}

func (e *Example) checkOnboarding(ctx context.Context) (evidence []string, err error) {
	for _, pair := range [][2]string{{ShopInstruction, WorkerCluster}, {DataInstruction, WorkerlessCluster}} {
		instruction, name := pair[0], pair[1]
		if err := errors.Join(
			expect(ctx, e, instruction, hasShoot(name, shootgrafter.ShootOnboarded)),
			expect(ctx, e, name, func(c *greenhouse.Cluster) error { return isReady(c.Status.StatusConditions) }),
		); err != nil {
			return nil, err
		}
		requests, err := e.Clusters[name].Requests()
		if err != nil {
			return nil, err
		}
		user := fleet.UsernamePrefix + "system:serviceaccount:" + Organization + ":" + name
		if !slices.ContainsFunc(requests, func(r sandbox.Request) bool { return r.User == user && r.Code/100 == 2 }) {
			return nil, fmt.Errorf("the audit log of %s has no accepted request by %s", name, user)
		}
		evidence = append(evidence, fmt.Sprintf("%s is Ready; its audit log shows %s", name, user))
	}
	err = errors.Join(
		expect(ctx, e, DataInstruction, hasShoot(ExcludedShoot, shootgrafter.ShootExcluded)),
		absent("Secret "+ExcludedShoot, e.Client.Get(ctx, client.ObjectKey{Namespace: Organization, Name: ExcludedShoot}, &corev1.Secret{})),
	)
	return append(evidence, ExcludedShoot+" is excluded by the CEL expression"), err
}

// hasAnnotations checks a cluster's Secret and its Cluster. An empty value stands for an absent key.
func (e *Example) hasAnnotations(ctx context.Context, cluster string, want map[string]string) error {
	judge := func(got map[string]string) (err error) {
		for key, value := range want {
			_, present := got[key]
			err = errors.Join(err, equal("the presence of annotation "+key, present, value != ""), equal("its value", got[key], value))
		}
		return err
	}
	return errors.Join(
		expect(ctx, e, cluster, func(s *corev1.Secret) error { return judge(s.Annotations) }),
		expect(ctx, e, cluster, func(c *greenhouse.Cluster) error { return judge(c.Annotations) }),
	)
}

// usesClient checks that a cluster's kubeconfig has the OIDC client in a Secret, and returns its ID.
func (e *Example) usesClient(ctx context.Context, cluster, secretName string) (id string, err error) {
	var secret corev1.Secret
	if err := e.Client.Get(ctx, client.ObjectKey{Namespace: Organization, Name: secretName}, &secret); err != nil {
		return "", err
	}
	id = string(secret.Data["clientID"])
	return id, expect(ctx, e, cluster, func(kubeconfig *greenhouse.ClusterKubeconfig) error {
		users := kubeconfig.Spec.Kubeconfig.Users
		if len(users) != 1 || users[0].User.AuthProvider == nil {
			return errors.Join(errors.New("it has no OIDC user"), isReady(kubeconfig.Status.StatusConditions))
		}
		config := users[0].User.AuthProvider.Config
		if config["client-secret"] != string(secret.Data["clientSecret"]) {
			return fmt.Errorf("client-secret is not that of Secret %s", secretName)
		}
		return equal("client-id", config["client-id"], id)
	})
}

func (e *Example) checkOverride(ctx context.Context) ([]string, error) {
	var instruction shootgrafter.CareInstruction
	if err := e.Client.Get(ctx, client.ObjectKey{Namespace: Organization, Name: ShopInstruction}, &instruction); err != nil {
		return nil, err
	}
	override := map[string]string{greenhouse.AnnotationOIDCOverride: instruction.Spec.AdditionalAnnotations[greenhouse.AnnotationOIDCOverride]}
	onboarded, onboardedErr := e.usesClient(ctx, WorkerCluster, overrideClient)
	static, staticErr := e.usesClient(ctx, StaticCluster, overrideClient)
	plain, plainErr := e.usesClient(ctx, WorkerlessCluster, organizationClient)
	evidence := []string{
		fmt.Sprintf("%s (onboarded) signs in as client %s, and %s (static Secret) as %s", WorkerCluster, onboarded, StaticCluster, static),
		fmt.Sprintf("%s has no override, and signs in as the Organization's client %s", WorkerlessCluster, plain),
	}
	return evidence, errors.Join(
		e.hasAnnotations(ctx, WorkerCluster, override), e.hasAnnotations(ctx, StaticCluster, override),
		expect(ctx, e, StaticCluster, func(c *greenhouse.Cluster) error { return isReady(c.Status.StatusConditions) }),
		onboardedErr, staticErr, plainErr,
	)
}

func (e *Example) checkAddon(ctx context.Context) ([]string, error) {
	installed, err := e.checkInstalled(ctx)
	if err != nil {
		return nil, err
	}
	return []string{
		installed,
		WorkerlessCluster + " is Workerless, so its Plugin says ClusterPayloadNotSchedulable",
		fmt.Sprintf("%s has no release, and no namespace %s", WorkerlessCluster, AddonNamespace),
	}, e.checkHeldBack(ctx)
}

func (e *Example) checkInstalled(ctx context.Context) (string, error) {
	if err := expect(ctx, e, Addon+"-"+WorkerCluster, func(p *greenhouse.Plugin) error { return isReady(p.Status.StatusConditions) }); err != nil {
		return "", err
	}
	core := e.Clusters[WorkerCluster].Client.CoreV1()
	releases, err := core.Secrets(AddonNamespace).List(ctx, metav1.ListOptions{LabelSelector: "owner=helm,status=deployed,name=" + Addon})
	if err != nil {
		return "", err
	}
	configMap, err := core.ConfigMaps(AddonNamespace).Get(ctx, Addon, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	message := configMap.Data["message"]
	return fmt.Sprintf("%s has the Helm release %s, whose ConfigMap says %q", WorkerCluster, Addon, message), errors.Join(
		equal("the number of deployed releases", len(releases.Items), 1),
		equal("the add-on's message", message, "Welcome, "+WorkerCluster),
	)
}

func (e *Example) checkHeldBack(ctx context.Context) error {
	core := e.Clusters[WorkerlessCluster].Client.CoreV1()
	err := errors.Join(
		expect(ctx, e, WorkerlessCluster, func(c *greenhouse.Cluster) error {
			return errors.Join(
				equal("spec.mode", c.Spec.Mode, greenhouse.ModeWorkerless),
				hasCondition(c.Status.StatusConditions, meta.False(greenhouse.PayloadSchedulable, "WorkerlessCluster", "")),
				equal(greenhouse.AllNodesReady, c.Status.StatusConditions.Get(greenhouse.AllNodesReady).Status, ""),
				equal("status.nodes", c.Status.Nodes, nil),
			)
		}),
		expect(ctx, e, Addon+"-"+WorkerlessCluster, func(p *greenhouse.Plugin) error {
			return hasCondition(p.Status.StatusConditions, meta.False(greenhouse.HelmReleaseCreated, "ClusterPayloadNotSchedulable", ""))
		}),
	)
	if err != nil {
		return err
	}
	releases, err := core.Secrets(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: "owner=helm"})
	if err != nil {
		return err
	}
	_, err = core.Namespaces().Get(ctx, AddonNamespace, metav1.GetOptions{})
	return errors.Join(
		absent("namespace "+AddonNamespace+" in "+WorkerlessCluster, err),
		equal("the number of releases in "+WorkerlessCluster, len(releases.Items), 0),
	)
}

// removeOverride annotates the Secret and the Cluster as a person would, and then takes the override
// out of the CareInstruction.
func (e *Example) removeOverride(ctx context.Context) error {
	patch := func(object client.Object, name, format string, args ...any) error {
		object.SetNamespace(Organization)
		object.SetName(name)
		return e.Client.Patch(ctx, object, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...)), client.FieldOwner("kubectl-patch"))
	}
	for _, object := range []client.Object{&corev1.Secret{}, &greenhouse.Cluster{}} {
		if err := patch(object, WorkerCluster, `{"metadata":{"annotations":{%q:%q}}}`, personsAnnotation, personsValue); err != nil {
			return err
		}
	}
	return patch(&shootgrafter.CareInstruction{}, ShopInstruction, `{"spec":{"additionalAnnotations":{%q:null}}}`, greenhouse.AnnotationOIDCOverride)
}

func (e *Example) checkRemoval(ctx context.Context) ([]string, error) {
	id, err := e.usesClient(ctx, WorkerCluster, organizationClient)
	want := map[string]string{greenhouse.AnnotationOIDCOverride: "", personsAnnotation: personsValue}
	return []string{
		fmt.Sprintf("the override left the Secret and the Cluster, and %s is back to client %s", WorkerCluster, id),
		personsAnnotation + ", added by hand, is still on both",
	}, errors.Join(e.hasAnnotations(ctx, WorkerCluster, want), err)
}
