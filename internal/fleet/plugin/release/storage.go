package release

import (
	"context"
	"errors"
	"log/slog"
	"strconv"

	"helm.sh/helm/v4/pkg/storage"
	"helm.sh/helm/v4/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/graft-fleet/graft/internal/fleet/plugin/desired"
	"github.com/graft-fleet/graft/internal/helmrecord"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

const maxHistory = 10

// readHistory reads the release's revisions. With liveOnly it leaves out the superseded ones.
func (s *session) readHistory(liveOnly bool) error {
	selector := desired.HistorySelector(s.name).String()
	if liveOnly {
		selector += ",status!=" + desired.StatusSuperseded
	}
	list, err := s.core.Secrets(s.namespace).List(s.ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return failed("read the release's history", err)
	}
	if s.history, err = desired.HistoryOf(list.Items); err != nil {
		return failf("%v", err)
	}
	return nil
}

func (s *session) storage() *storage.Storage {
	secrets := driver.NewSecrets(records{s.core.Secrets(s.namespace), s})
	secrets.SetLogger(slog.DiscardHandler)
	releases := storage.Init(markedRevisions{secrets, s})
	releases.MaxHistory = maxHistory
	return releases
}

// records is the Secrets of the release's namespace, as Helm's storage uses them.
type records struct {
	corev1client.SecretInterface
	session *session
}

// Create is an install's first write, so a chart that does not render leaves no namespace behind.
func (r records) Create(ctx context.Context, secret *corev1.Secret, options metav1.CreateOptions) (*corev1.Secret, error) {
	options.FieldManager = ownership.ManagerHelmController
	return r.write(secret, func() (*corev1.Secret, error) {
		stored, err := r.SecretInterface.Create(ctx, secret, options)
		if !apierrors.IsNotFound(err) {
			return stored, err
		}
		if err := r.session.createNamespace(); err != nil {
			return nil, err
		}
		return r.SecretInterface.Create(ctx, secret, options)
	})
}

func (r records) Update(ctx context.Context, secret *corev1.Secret, options metav1.UpdateOptions) (*corev1.Secret, error) {
	options.FieldManager = ownership.ManagerHelmController
	return r.write(secret, func() (*corev1.Secret, error) { return r.SecretInterface.Update(ctx, secret, options) })
}

// write sends only a record that can be read again. Any other would block the release's upgrades and its uninstall.
func (r records) write(secret *corev1.Secret, send func() (*corev1.Secret, error)) (*corev1.Secret, error) {
	const record = "the release's record, which holds the chart's files, the values and the manifest,"
	r.addBinary(secret)
	if size := len(secret.Data["release"]) + len(secret.Data[desired.KeyBinary]); size > corev1.MaxSecretSize {
		return nil, failf("%s takes %d KiB; Kubernetes' limit for a Secret is %d KiB", record, size>>10, corev1.MaxSecretSize>>10)
	}
	revision, err := desired.RevisionOf(secret)
	if err != nil {
		return nil, failf("%s passes the limit of %d MiB unpacked, or of 10,000 levels", record, helmrecord.MaxBytes>>20)
	}
	stored, err := send()
	if err != nil {
		return nil, failed("store the release", err)
	}
	revision.Labels, revision.Created = stored.Labels, stored.CreationTimestamp.Time
	r.session.history = r.session.history.With(revision)
	return stored, nil
}

func (r records) addBinary(secret *corev1.Secret) {
	binary := r.session.current.binary
	for _, revision := range r.session.history {
		if strconv.Itoa(revision.Version) == secret.Labels[desired.LabelRevision] {
			binary = revision.Binary
		}
	}
	if len(binary) > 0 && secret.Labels[desired.LabelRevision] != "" {
		secret.Data[desired.KeyBinary] = binary
	}
}

func (s *session) createNamespace() error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace, Labels: map[string]string{"name": s.namespace}}}
	_, err := s.kinds.mapping(corev1.SchemeGroupVersion.WithKind("Namespace"))
	var applier *apply.Applier
	if err == nil {
		applier, err = s.applier()
	}
	if err == nil {
		_, err = applier.Create(s.ctx, namespace)
	}
	if _, exists := errors.AsType[*apply.ExistsError](err); exists {
		return nil
	}
	return failed("create namespace "+s.namespace, err)
}
