package typed

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/graft-fleet/graft/internal/terraform/engine"
	"github.com/graft-fleet/graft/internal/terraform/schema"
	"github.com/graft-fleet/graft/internal/terraform/shape"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// issuer sends a request. It returns the server's answer, and the attributes that hold the result.
type issuer func(ctx context.Context, cluster *engine.Cluster, request, values schema.Values) (*unstructured.Unstructured, schema.Values, error)

func tokenShape(root *shape.Node) *shape.Node {
	return adding(root.With("spec", func(n *shape.Node) { n.Computed = true }), "", shape.Local(schema.Field{Name: "token", ReadOnly: true, Sensitive: true}))
}

func signingShape(root *shape.Node) *shape.Node {
	return adding(root, "",
		shape.Local(schema.Field{Name: "auto_approve", Kind: schema.Bool, Default: true}),
		shape.Local(schema.Field{Name: "certificate", ReadOnly: true, Doc: "PEM."}))
}

func issueToken(ctx context.Context, cluster *engine.Cluster, request, _ schema.Values) (*unstructured.Unstructured, schema.Values, error) {
	kube, err := cluster.Client()
	if err != nil {
		return nil, nil, err
	}
	account, answer := engine.IdentityOf(request), &unstructured.Unstructured{Object: maps.Clone(request)}
	account.APIVersion, account.Kind = "v1", "ServiceAccount"
	err = kube.SubResource("token").Create(ctx, engine.Stub(account), answer)
	return answer, schema.Values{
		"token": schema.Get(answer.Object, "status", "token"), "expiration_timestamp": schema.Get(answer.Object, "status", "expirationTimestamp"),
	}, err
}

func issueCertificate(ctx context.Context, cluster *engine.Cluster, request, values schema.Values) (*unstructured.Unstructured, schema.Values, error) {
	live, err := cluster.Create(ctx, engine.Write{Object: request, Manager: ownership.ManagerGraftTerraform})
	if err != nil {
		return nil, nil, err
	}
	if values["auto_approve"] != false {
		kube, _ := cluster.Client() // Create has connected.
		approval := `{"status": {"conditions": [{"type": "Approved", "status": "True", "reason": "TerraformAutoApprove"}]}}`
		err = kube.SubResource("approval").Patch(ctx, live, client.RawPatch(client.Merge.Type(), []byte(approval)))
	}
	if err == nil {
		live, err = cluster.Await(ctx, live, signed)
	}
	// The request goes even after a timeout, so that its name is free for the next try.
	cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	err = errors.Join(err, cluster.Delete(cleanup, engine.IdentityOf(live.Object)))
	certificate, _ := base64.StdEncoding.DecodeString(schema.As[string](live.Object, "status", "certificate")) // The server has encoded it.
	return live, schema.Values{"certificate": string(certificate)}, err
}

func signed(request schema.Values) (string, error) {
	for _, refusal := range []string{"Denied", "Failed"} {
		if condition := engine.Condition(request, refusal); condition != nil {
			return "", fmt.Errorf("the request is %s: %s", refusal, schema.As[string](condition, "message"))
		}
	}
	return unless(schema.Get(request, "status", "certificate") != nil, "it has no certificate")
}

func (r *resource) request(ctx context.Context, cluster *engine.Cluster, object, planned schema.Values, mask shape.Mask) (schema.State, error) {
	answer, result, err := r.issue(ctx, cluster, object, planned)
	if err != nil {
		return schema.State{}, engine.Rejection(err, object, r.root().Locate)
	}
	observed, _ := apply.Accept(r.root().Followed(planned, mask), answer, nil)
	state := r.refreshed(planned, record{Format: 1, Mask: mask}, observed, answer)
	maps.Copy(state.Values, result)
	return state, nil
}

// Ephemerals returns the requests whose answers stay out of state.
func Ephemerals() map[string]*engine.Source {
	return map[string]*engine.Source{
		prefix + tokenRequest.name:   ephemeral(tokenRequest, "A service account's token.", &schema.Field{Name: "expiration_timestamp", ReadOnly: true}),
		prefix + signingRequest.name: ephemeral(signingRequest, "A signed certificate."),
	}
}

func ephemeral(k *kind, doc string, results ...*schema.Field) *engine.Source {
	r := newResource(k)
	// The blocks of an ephemeral resource hold their one object bare.
	root := dropping("id", "timeouts")(r.root()).With("metadata", func(n *shape.Node) { n.Keep("name", "namespace") }).Everywhere(func(n *shape.Node) {
		if n.Single {
			n.Nesting, n.Single = schema.One, false
		}
	})
	return &engine.Source{
		Schema: schema.Root(doc, append(root.Fields, results...)...),
		Read: func(ctx context.Context, cluster *engine.Cluster, config schema.Values) (schema.Values, error) {
			ctx, cancel := r.withTimeout(ctx, nil, "create")
			defer cancel()
			object, err := r.expand(config, shape.All)
			if err != nil {
				return nil, err
			}
			_, result, err := r.issue(ctx, cluster, object, config)
			maps.Copy(config, result)
			return config, err
		},
	}
}
