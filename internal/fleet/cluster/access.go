package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/internal/fleet/remote"
	"github.com/graft-fleet/graft/pkg/apply"
)

const (
	oidcAudience         = "greenhouse"
	defaultTokenValidity = 72
	// mintPause keeps a cluster with a wrong clock, whose tokens always look due, from causing a loop.
	mintPause = time.Minute
	// A token that another writer keeps removing is replaced mintBurst times in a row, and then once per mintInterval.
	mintBurst, mintInterval = 10, 10 * time.Second
	// refusedTokenAge is how old a refused OIDC token must be for a new one to be worth a try.
	refusedTokenAge = 15 * time.Minute
)

// visit is one check of the hub's access to a cluster. It repairs and renews what it can.
// Its methods return errors of the hub only: what is wrong with the cluster goes into the observation.
type visit struct {
	*supervisor
	cluster *greenhouse.Cluster
	secret  *corev1.Secret
	record  *record
}

func (v visit) run(ctx context.Context) (observation, error) {
	switch {
	case !apply.Exists(v.secret):
		return unusable(fmt.Errorf("there is no Secret %q of type %s or %s; create it",
			v.cluster.Name, greenhouse.SecretTypeKubeconfig, greenhouse.SecretTypeOIDC)), nil
	case v.secret.Type == greenhouse.SecretTypeOIDC:
		return v.throughOIDC(ctx)
	}
	return v.throughKubeconfig(ctx)
}

func (v visit) validity() time.Duration {
	return time.Duration(cmp.Or(v.cluster.Spec.KubeConfig.MaxTokenValidity, defaultTokenValidity)) * time.Hour
}

func (v visit) renewal(c credential) time.Time {
	due, earliest := c.claims().renewal(v.validity(), v.RenewBefore), v.record.minted.Add(mintPause)
	if due.Before(earliest) {
		return earliest
	}
	return due
}

func (v visit) isDue(c credential) bool { return !time.Now().Before(v.renewal(c)) }

func (v visit) throughOIDC(ctx context.Context) (observation, error) {
	server, err := oidcServer(v.secret)
	if err != nil {
		return unusable(err), nil
	}
	stored := storedCredential(v.secret)
	wanted := credential{server: server, token: stored.token}
	subject := fmt.Sprintf("system:serviceaccount:%s:%s", v.secret.Namespace, v.secret.Name)
	refused := v.record.seen.refused && time.Since(time.Unix(stored.claims().IssuedAt, 0)) > refusedTokenAge
	if refused || stored.claims().Subject != subject || v.isDue(stored) {
		if wanted.token, err = v.mintInHub(ctx, stored.claims().Subject == subject); err != nil {
			return observation{}, err
		}
	}
	if wanted.token != stored.token || !stored.leadsTo(server) {
		if err := v.store(ctx, wanted); err != nil {
			return observation{}, err
		}
	}
	seen := v.probeStored(ctx)
	if seen.refused {
		seen.unreachable += fmt.Sprintf("; it must trust the hub's issuer for the audience %q", oidcAudience)
	}
	return seen, nil
}

func (v visit) mintInHub(ctx context.Context, renewing bool) (string, error) {
	if renewing {
		if token, err := v.mint(ctx, v.Client, v.secret.Name, oidcAudience); !apierrors.IsNotFound(err) {
			return token, err
		}
	}
	// An account that someone else made under this name is used as it is, and does not go with the Secret.
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{
		Namespace: v.secret.Namespace, Name: v.secret.Name, OwnerReferences: ownerReference("v1", "Secret", v.secret),
	}}
	if err := createIfAbsent(ctx, v.applier, account); err != nil {
		return "", err
	}
	return v.mint(ctx, v.Client, account.Name, oidcAudience)
}

func (v visit) mint(ctx context.Context, c client.Client, account string, audiences ...string) (string, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		Audiences: audiences, ExpirationSeconds: new(int64(v.validity().Seconds())),
	}}
	err := c.SubResource("token").Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: v.secret.Namespace, Name: account}}, request)
	if err != nil {
		return "", fmt.Errorf("request a token: %w", err)
	}
	return request.Status.Token, nil
}

// store fails if the Secret has changed since it was read, so that a credential never outlives its inputs.
func (v visit) store(ctx context.Context, c credential) error {
	kubeconfig, err := c.kubeconfig(v.secret)
	if err != nil {
		return err
	}
	isNew := c.token != storedCredential(v.secret).token
	// The applier's brake cannot see this fight, since each token differs.
	if isNew && v.record.mints.Tokens() < 1 {
		key := apply.Field("data", greenhouse.SecretKeyHubKubeconfig)
		return &apply.FightError{RetryAfter: mintInterval, Change: apply.Change{
			Object: apply.Ref{Kind: "Secret", Namespace: v.secret.Namespace, Name: v.secret.Name},
			Action: apply.Configured, Fields: []apply.FieldChange{{Path: key, Op: apply.OpSet, Owners: apply.Owners(v.secret, key)}},
		}}
	}
	_, err = v.applier.Edit(ctx, v.secret, func() {
		v.secret.Data[greenhouse.SecretKeyHubKubeconfig] = kubeconfig
		if isNew && v.secret.Type == greenhouse.SecretTypeOIDC {
			v.secret.Annotations[greenhouse.AnnotationTokenLastUpdated] = time.Now().UTC().Format(time.DateTime)
		}
	})
	if err == nil && isNew {
		v.record.minted = time.Now()
		v.record.mints.Allow()
	}
	return err
}

func (v visit) probeStored(ctx context.Context) observation {
	conn, err := v.Pool.Get(v.cluster.UID, v.secret.Data[greenhouse.SecretKeyHubKubeconfig])
	if err != nil {
		return unusable(err)
	}
	return probe(ctx, conn, 0)
}

// throughKubeconfig prefers the hub's own token, and turns to the user's kubeconfig when that
// token is missing, dead or without rights, or when the user names another server.
func (v visit) throughKubeconfig(ctx context.Context) (observation, error) {
	stored := storedCredential(v.secret)
	supplied, invalid := remote.Parse(v.secret.Data[greenhouse.SecretKeyKubeconfig])
	if stored.server == nil {
		return v.bootstrap(ctx, credential{})
	}
	if invalid == nil && !stored.leadsTo(supplied.Cluster) {
		return v.move(ctx, credential{server: supplied.Cluster, token: stored.token})
	}
	seen := v.probeStored(ctx)
	if seen.admin || (seen.unreachable != "" && !seen.refused) || invalid != nil {
		return v.maintain(ctx, seen)
	}
	if seen.refused {
		stored = credential{}
	}
	return v.bootstrap(ctx, stored)
}

// move follows the user's kubeconfig to another address or CA. The hub keeps its old access until the new one works.
func (v visit) move(ctx context.Context, carried credential) (observation, error) {
	moved, err := v.bootstrap(ctx, credential{})
	if err != nil || moved.usable() {
		return moved, err
	}
	if moved.refused {
		// Only the user's credential has expired. The hub's own may still hold there.
		if seen, err := v.adoptIfAccepted(ctx, carried); err != nil || seen.admin {
			return seen, err
		}
	}
	seen, err := v.maintain(ctx, v.probeStored(ctx))
	if !seen.usable() {
		return moved, err
	}
	seen.warning = fmt.Sprintf("the key %s names another server or CA, which is not used because: %s", greenhouse.SecretKeyKubeconfig, moved.problem())
	return seen, err
}

// maintain repairs the hub's objects in the cluster, and renews its token, with the hub's own credential.
func (v visit) maintain(ctx context.Context, seen observation) (observation, error) {
	if seen.unreachable != "" {
		return seen, nil
	}
	if _, err := ensureAccount(ctx, seen.conn, v.secret.Namespace); err != nil {
		seen.undeployed = remote.Describe(err)
		return seen, nil
	}
	stored := storedCredential(v.secret)
	if !v.isDue(stored) {
		return seen, nil
	}
	token, err := v.mint(ctx, seen.conn.Client, hubUser)
	if err != nil {
		seen.warning = "the token could not be renewed: " + remote.Describe(err)
		return seen, nil
	}
	if err := v.store(ctx, credential{server: stored.server, token: token}); err != nil {
		return seen, err
	}
	return v.probeStored(ctx), nil
}

// bootstrap sets up the hub's access with the user's kubeconfig. alive is a credential that lacks only its rights.
func (v visit) bootstrap(ctx context.Context, alive credential) (observation, error) {
	kubeconfig := v.secret.Data[greenhouse.SecretKeyKubeconfig]
	if len(kubeconfig) == 0 {
		return unusable(fmt.Errorf("the Secret has no key %s; add it", greenhouse.SecretKeyKubeconfig)), nil
	}
	conn, err := v.Pool.OpenBriefly(kubeconfig)
	if err != nil {
		return unusable(fmt.Errorf("the Secret's key %s: %w", greenhouse.SecretKeyKubeconfig, err)), nil
	}
	defer conn.Close()

	isNewAccount, err := ensureAccount(ctx, conn, v.secret.Namespace)
	if err == nil && (alive.token == "" || isNewAccount) {
		supplied, _ := remote.Parse(kubeconfig) // Open has parsed it.
		alive.server = supplied.Cluster
		alive.token, err = v.mint(ctx, conn.Client, hubUser)
	}
	if err == nil {
		return v.adoptIfAccepted(ctx, alive)
	}
	var status apierrors.APIStatus
	if answered := errors.As(err, &status) || errors.Is(err, errForeignBinding); !answered || apierrors.IsUnauthorized(err) {
		return failedRequest(err), nil
	}
	seen := probe(ctx, conn, 0)
	seen.conn, seen.undeployed = nil, remote.Describe(err)
	return seen, nil
}

// adoptIfAccepted stores a credential only once the cluster has accepted it.
func (v visit) adoptIfAccepted(ctx context.Context, c credential) (observation, error) {
	kubeconfig, err := c.kubeconfig(v.secret)
	if err != nil {
		return observation{}, err
	}
	conn, err := v.Pool.Get(v.cluster.UID, kubeconfig)
	if err != nil {
		return unusable(err), nil
	}
	seen := probe(ctx, conn, bindingLag)
	if seen.unreachable != "" {
		return seen, nil
	}
	return seen, v.store(ctx, c)
}
