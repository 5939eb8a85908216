// Package scheme lists the Go types that graft's clients know.
package scheme

import (
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	onepassword "github.com/graft-fleet/graft/api/onepassword/v1"
	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
)

// Get returns the scheme of Kubernetes' own kinds and graft's. Callers must not add to it.
var Get = sync.OnceValue(New)

// New returns a scheme like Get's, for a caller that adds to it, as a manager does.
func New() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	utilruntime.Must(greenhouse.AddToScheme(scheme))
	utilruntime.Must(onepassword.AddToScheme(scheme))
	utilruntime.Must(shootgrafter.AddToScheme(scheme))
	return scheme
}
