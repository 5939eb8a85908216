package controller

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/graft-fleet/graft/api/meta"
)

// MissingError says that a reference leads nowhere. Only a change to the Secret or the reference can mend that.
type MissingError struct{ message string }

func (e *MissingError) Error() string { return e.message }

// SecretValue resolves a reference within a namespace. field is where the user wrote it, for the error.
func SecretValue(ctx context.Context, reader client.Reader, namespace string, ref meta.SecretKeyReference, field string) ([]byte, error) {
	if !ref.IsSet() {
		return nil, &MissingError{field + ": set both name and key"}
	}
	var secret corev1.Secret
	err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name}, &secret)
	if apierrors.IsNotFound(err) {
		return nil, &MissingError{fmt.Sprintf("%s: Secret %q does not exist in namespace %q; create it, or correct the name", field, ref.Name, namespace)}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: read Secret %q: %w", field, ref.Name, err)
	}
	value, found := secret.Data[ref.Key]
	if !found {
		return nil, &MissingError{fmt.Sprintf("%s: Secret %q has no key %q; add it, or correct the key", field, ref.Name, ref.Key)}
	}
	return value, nil
}

// Missing returns a *MissingError.
func Missing(format string, args ...any) error { return &MissingError{fmt.Sprintf(format, args...)} }
