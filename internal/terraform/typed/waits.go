package typed

import (
	"context"
	"fmt"
	"slices"

	"github.com/graft-fleet/graft/internal/terraform/engine"
	"github.com/graft-fleet/graft/internal/terraform/schema"
)

// wait is what a kind waits for after it is created.
type wait struct {
	// attribute is the wait's setting. A boolean one turns it on and off.
	attribute schema.Field
	// onUpdate also waits after an update.
	onUpdate bool
	// goneIsDone is for an object that may be cleaned up as soon as it is done.
	goneIsDone bool
	check      func(w waiting, object schema.Values) (pending string, err error)
}

type waiting struct {
	ctx     context.Context
	cluster *engine.Cluster
	setting any
}

func toggle(name string, standard any, doc string) schema.Field {
	return schema.Field{Name: name, Kind: schema.Bool, Default: standard, Doc: doc}
}

func unless(done bool, pending string) (string, error) {
	if done {
		return "", nil
	}
	return pending, nil
}

var rolloutWait = &wait{
	attribute: toggle("wait_for_rollout", true, "Wait until all pods are updated and ready."), onUpdate: true,
	check: func(_ waiting, object schema.Values) (string, error) { return engine.Rollout(object) },
}

var replicasWait = &wait{onUpdate: true, check: func(_ waiting, controller schema.Values) (string, error) {
	return unless(schema.As[int64](controller, "status", "fullyLabeledReplicas") == schema.As[int64](controller, "spec", "replicas"), "its pods do not all exist")
}}

var completionWait = &wait{
	attribute: toggle("wait_for_completion", true, "Wait until the Job completes."), onUpdate: true, goneIsDone: true,
	check: func(_ waiting, job schema.Values) (string, error) {
		if failure := engine.Condition(job, "Failed"); schema.Get(failure, "status") == "True" {
			return "", fmt.Errorf("%s failed: %s", engine.Describe(engine.IdentityOf(job)), schema.As[string](failure, "message"))
		}
		return unless(schema.Get(engine.Condition(job, "Complete"), "status") == "True" || spec(job)["suspend"] == true, "it has not completed")
	},
}

var phaseWait = &wait{
	attribute: schema.Field{Name: "target_state", Nesting: schema.List, Doc: "The phases to wait for. `Running` by default."},
	check: func(w waiting, pod schema.Values) (string, error) {
		phase, targets := schema.As[string](pod, "status", "phase"), schema.Strings(w.setting)
		if len(targets) == 0 {
			targets = []string{"Running"}
		}
		if !slices.Contains(targets, phase) && (phase == "Failed" || phase == "Succeeded") {
			return "", fmt.Errorf("%s ended as %s, and target_state is %v", engine.Describe(engine.IdentityOf(pod)), phase, targets)
		}
		return unless(slices.Contains(targets, phase), "it is "+phase)
	},
}

var boundWait = &wait{
	attribute: toggle("wait_until_bound", true, "Wait until the claim is bound."),
	check: func(_ waiting, claim schema.Values) (string, error) {
		return unless(schema.Get(claim, "status", "phase") == "Bound", "it is not bound")
	},
}

var tokenWait = &wait{
	attribute: toggle("wait_for_service_account_token", true, "Wait until a service account's Secret has its token."),
	check: func(_ waiting, secret schema.Values) (string, error) {
		return unless(secret["type"] != "kubernetes.io/service-account-token" || schema.Get(secret, "data", "token") != nil, "it has no token")
	},
}

var defaultAccountWait = &wait{
	attribute: toggle("wait_for_default_service_account", false, "Wait until the namespace has its default service account."),
	check: func(w waiting, namespace schema.Values) (string, error) {
		account, err := w.cluster.Get(w.ctx, schema.Identity{APIVersion: "v1", Kind: "ServiceAccount", Namespace: engine.IdentityOf(namespace).Name, Name: "default"})
		if err != nil {
			return "", err
		}
		return unless(account != nil, "it has no default service account")
	},
}

func loadBalancerWait(standard any) *wait {
	return &wait{
		attribute: toggle("wait_for_load_balancer", standard, "Wait until a load balancer has an address."),
		check: func(_ waiting, object schema.Values) (string, error) {
			none := object["kind"] == "Service" && spec(object)["type"] != "LoadBalancer"
			return unless(none || !schema.Empty(schema.Get(object, "status", "loadBalancer", "ingress")), "its load balancer has no address")
		},
	}
}
