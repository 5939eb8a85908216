package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"

	"github.com/graft-fleet/graft/internal/fleet/remote"
)

const (
	probeTimeout = 10 * time.Second
	// bindingLag is how long an API server may take to honour a new binding.
	bindingLag = time.Second
)

// observation is what one visit found. Each text is empty when all is well.
type observation struct {
	// conn is the pooled connection that the visit ended with, or nil.
	conn *remote.Conn
	// unreachable says why the API server gave no version. refused is set if it rejected the credential.
	unreachable string
	refused     bool
	version     string
	// admin is whether the credential may do everything, and denied why not.
	admin  bool
	denied string
	// undeployed says why the hub's binding, namespace or account is missing.
	undeployed string
	// warning is a problem that does not cost access yet.
	warning string
	groups  []string
}

func (o observation) problem() string { return cmp.Or(o.unreachable, o.undeployed, o.denied) }

func (o observation) usable() bool { return o.conn != nil && o.problem() == "" }

func unusable(cause error) observation { return observation{unreachable: cause.Error()} }

func failedRequest(err error) observation {
	return observation{unreachable: remote.Describe(err), refused: apierrors.IsUnauthorized(err)}
}

// probe asks a cluster for its version, its API groups and the credential's rights. It waits up to patience for the rights.
func probe(ctx context.Context, conn *remote.Conn, patience time.Duration) observation {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var info version.Info
	if err := getJSON(ctx, conn, "/version", &info); err != nil {
		return failedRequest(err)
	}
	seen := observation{conn: conn, version: info.GitVersion}
	var requests errgroup.Group
	requests.Go(func() error {
		var list metav1.APIGroupList
		if err := getJSON(ctx, conn, "/apis", &list); err != nil {
			return err
		}
		seen.groups = []string{""}
		for _, group := range list.Groups {
			seen.groups = append(seen.groups, group.Name)
		}
		slices.Sort(seen.groups)
		return nil
	})
	if err := verifyAdmin(ctx, conn, patience); err != nil {
		seen.denied = remote.Describe(err)
	}
	seen.admin = seen.denied == ""
	if err := requests.Wait(); err != nil && seen.admin {
		seen.warning = "the API groups could not be read: " + remote.Describe(err)
	}
	return seen
}

func getJSON(ctx context.Context, conn *remote.Conn, path string, into any) error {
	api, err := discovery.NewDiscoveryClientForConfigAndClient(conn.Config, conn.HTTP)
	if err != nil {
		return err
	}
	body, err := api.RESTClient().Get().AbsPath(path).MaxRetries(1).Do(ctx).Raw()
	if err != nil {
		return err
	}
	if json.Unmarshal(body, into) != nil {
		return errors.New("the server does not answer as a Kubernetes API server")
	}
	return nil
}

func verifyAdmin(ctx context.Context, conn *remote.Conn, patience time.Duration) error {
	const pause = 50 * time.Millisecond
	for waited := time.Duration(0); ; waited += pause {
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "*", Group: "*", Resource: "*"},
		}}
		if err := conn.Client.Create(ctx, review); err != nil || review.Status.Allowed {
			return err
		}
		if waited >= patience {
			return errors.New("missing cluster admin permission; bind the hub's identity to cluster-admin in the cluster")
		}
		time.Sleep(pause)
	}
}
