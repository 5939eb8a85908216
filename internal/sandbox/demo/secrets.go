package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	onepassword "github.com/graft-fleet/graft/api/onepassword/v1"
	"github.com/graft-fleet/graft/examples/secrets"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/connect"
	"github.com/graft-fleet/graft/pkg/ownership"
)

const (
	secretsNamespace = "shop"
	rotatedPassword  = "example-only-3"
)

// SecretsExample is examples/secrets, applied to one API server beside a stand-in for Connect.
type SecretsExample struct {
	Hub      *sandbox.ControlPlane
	Operator *sandbox.Process

	connect  *connect.Server
	database connect.Item
	dir      string
}

// StartSecrets starts the servers, applies the example, and runs the graft-operator at binary.
func StartSecrets(ctx context.Context, dir, binary string) (_ *SecretsExample, err error) {
	e := &SecretsExample{dir: filepath.Join(dir, ServersDir)}
	defer func() {
		if err != nil {
			err = errors.Join(err, e.Stop())
		}
	}()
	if err := e.startConnect(); err != nil {
		return nil, err
	}
	if e.Hub, err = sandbox.Start(ctx, sandbox.Options{Name: "hub", Dir: e.dir}); err != nil {
		return nil, err
	}
	crds, err := output(ctx, binary, "crds", "--controllers", "secrets")
	if err != nil {
		return nil, err
	}
	if err := e.Hub.InstallCRDs(ctx, crds); err != nil {
		return nil, err
	}
	if _, err := sandbox.Program(ctx, "kube-controller-manager"); err == nil {
		if err := e.Hub.StartControllerManager(ctx, false); err != nil {
			return nil, err
		}
	}
	if _, err := e.kubectl(ctx, secrets.Manifests, "apply", "-f", "-"); err != nil {
		return nil, err
	}
	cmd := exec.Command(binary, "run", "--controllers", "secrets", "--kubeconfig", e.Hub.KubeconfigPath, "--metrics-bind-address", "0", "--health-probe-bind-address", "0")
	// The user's environment may have real tokens, so none of it is passed on.
	cmd.Env = []string{"OP_CONNECT_HOST=" + e.connect.URL, "OP_CONNECT_TOKEN=" + connect.Token, "POLLING_INTERVAL=1"}
	e.Operator, err = sandbox.StartProcess(cmd, filepath.Join(dir, OperatorLog))
	return e, err
}

func (e *SecretsExample) startConnect() (err error) {
	var vault struct {
		Name  string
		Items []connect.Item
	}
	if err := json.Unmarshal(secrets.Vault, &vault); err != nil {
		return err
	}
	if e.connect, err = connect.Start(); err != nil {
		e.connect = nil
		return err
	}
	id := e.connect.AddVault(vault.Name)
	e.database = e.connect.Put(id, vault.Items[0])
	e.connect.Put(id, vault.Items[1:]...)
	return nil
}

// Stop ends all that has started.
func (e *SecretsExample) Stop() (err error) {
	if e.Operator != nil {
		err = e.Operator.Kill()
	}
	if e.Hub != nil {
		err = errors.Join(err, e.Hub.Stop())
	}
	if e.connect != nil {
		err = errors.Join(err, e.connect.Stop())
	}
	return err
}

func (e *SecretsExample) kubectl(ctx context.Context, input []byte, args ...string) (string, error) {
	program, err := sandbox.Program(ctx, "kubectl")
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, program, append(args, "--kubeconfig", e.Hub.KubeconfigPath)...)
	cmd.Stdin, cmd.Env = bytes.NewReader(input), append(os.Environ(), "KUBECACHEDIR="+filepath.Join(e.dir, "kubectl"), "KUBERC=off")
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w: %s", args[0], err, out)
	}
	return string(out), err
}

// Status returns kubectl's table of OnePasswordItems.
func (e *SecretsExample) Status(ctx context.Context) (string, error) {
	return e.kubectl(ctx, nil, "get", "onepassworditems", "-A", "-o", "wide")
}

// Claims returns the example's claims, to be verified in order.
func (e *SecretsExample) Claims() []Claim {
	return []Claim{
		{Title: "The Secret has people's labels and annotations, and no machine's", Check: e.checkMetadata},
		{Title: "An annotated Deployment gets a Secret of its own", Check: e.checkMailer},
		{Title: "A rotated password arrives, and rolls the Deployment once", Act: e.rotate, Check: e.checkRotation},
	}
}

func keyList[V any](m map[string]V) string { return strings.Join(slices.Sorted(maps.Keys(m)), ", ") }

func (e *SecretsExample) checkMetadata(ctx context.Context) ([]string, error) {
	secret, err := e.Hub.Client.CoreV1().Secrets(secretsNamespace).Get(ctx, "database", metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	annotations := keyList(secret.Annotations)
	evidence := []string{"keys: " + keyList(secret.Data), "labels: " + keyList(secret.Labels), "annotations: " + annotations}
	if keyList(secret.Labels) != "team" || strings.Contains(annotations, ownership.LastAppliedAnnotation) ||
		!strings.Contains(annotations, "kubed.appscode.com/sync") || !strings.Contains(annotations, "argocd.argoproj.io/compare-options") {
		return nil, fmt.Errorf("the Secret has %s", strings.Join(evidence, "; "))
	}
	return evidence, nil
}

func (e *SecretsExample) checkMailer(ctx context.Context) ([]string, error) {
	secret, err := e.Hub.Client.CoreV1().Secrets(secretsNamespace).Get(ctx, "mailer", metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	if len(secret.OwnerReferences) != 1 || len(secret.Data["API-key"]) == 0 {
		return nil, errors.New("the Secret lacks its owner or the key API-key")
	}
	owner := secret.OwnerReferences[0]
	return []string{"keys: " + keyList(secret.Data), "owner: " + owner.Kind + " " + owner.Name}, nil
}

func (e *SecretsExample) rotate(context.Context) error {
	e.database.Fields = append(e.database.Fields[:1:1], connect.Fields("password", rotatedPassword)...)
	e.connect.Put(e.database.Vault.ID, e.database)
	return nil
}

func (e *SecretsExample) checkRotation(ctx context.Context) ([]string, error) {
	secret, err := e.Hub.Client.CoreV1().Secrets(secretsNamespace).Get(ctx, "database", metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	if string(secret.Data["password"]) != rotatedPassword || secret.Annotations[onepassword.AnnotationPendingRollouts] != "" {
		return nil, errors.New("the Secret has the old password, or a rollout is pending")
	}
	web, err := e.Hub.Client.AppsV1().Deployments(secretsNamespace).Get(ctx, "web", metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	if web.Generation != 2 {
		return nil, fmt.Errorf("the Deployment has generation %d, not 2", web.Generation)
	}
	return []string{
		"item-version: " + secret.Annotations[onepassword.AnnotationItemVersion],
		"last-restarted: " + web.Spec.Template.Annotations[onepassword.AnnotationLastRestarted],
	}, nil
}
