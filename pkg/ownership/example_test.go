package ownership_test

import (
	"fmt"

	"github.com/graft-fleet/graft/pkg/ownership"
)

func Example() {
	in := ownership.Default().Inspect(map[string]any{
		"kind":     "Secret",
		"metadata": map[string]any{"labels": map[string]any{"team": "a", "app.kubernetes.io/managed-by": "Helm"}},
	})
	for _, key := range []string{"team", "app.kubernetes.io/managed-by"} {
		verdict := in.Label(key)
		fmt.Println(key, verdict.Travels(), verdict)
	}
	// Output:
	// team true unknown
	// app.kubernetes.io/managed-by false tracking (Helm) [catalogue: app.kubernetes.io/managed-by]
}

func ExampleVerdict_Bookkeeping() {
	in := ownership.Default().Inspect(map[string]any{"kind": "Shoot"})
	fmt.Println(in.Label("shoot.gardener.cloud/status").Bookkeeping())
	fmt.Println(in.Label("kustomize.toolkit.fluxcd.io/name").Bookkeeping())
	// Output:
	// false
	// true
}

func ExampleInspection_WithConfiguredLabels() {
	const key = "kustomize.toolkit.fluxcd.io/name"
	in := ownership.Default().Inspect(map[string]any{"kind": "Shoot"})
	fmt.Println(in.WithConfiguredLabels(key).Label(key))
	fmt.Println(in.Label(key).Owner)
	// Output:
	// person [configured: asked for by name]
	// tracking
}
