package apply_test

import (
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/graft-fleet/graft/pkg/apply"
)

// Plan makes no request. Apply takes the same arguments, and writes only if the plan has a change.
func ExampleApplier_Plan() {
	c, err := client.New(&rest.Config{Host: "https://hub.example"}, client.Options{})
	if err != nil {
		log.Fatal(err)
	}
	applier := apply.New(c, "my-controller")

	// As read from a cache: the controller owns two keys, and a person owns a label.
	live := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: "db", ResourceVersion: "7", Labels: map[string]string{"team": "a"},
			ManagedFields: []metav1.ManagedFieldsEntry{
				{Manager: "my-controller", Operation: "Apply", FieldsV1: metav1.NewFieldsV1(`{"f:data":{"f:password":{},"f:old":{}}}`)},
				{Manager: "kubectl-label", Operation: "Update", FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{"f:labels":{"f:team":{}}}}`)},
			},
		},
		Data: map[string][]byte{"password": []byte("one"), "old": []byte("x")},
	}
	want := corev1ac.Secret("db", "shop").WithStringData(map[string]string{"password": "two"})

	change, err := applier.Plan(live, apply.Intent{Object: want})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(change)
	for _, field := range change.Fields {
		fmt.Println(field)
	}
	// Output:
	// Secret/shop/db configured: .data.password, .data.old
	// ~ .data.password: "(sensitive)" -> "(sensitive)"
	// - .data.old: "(sensitive)"
}

func ExampleConflictError() {
	fmt.Println(&apply.ConflictError{
		Object:    apply.Ref{Kind: "Secret", Namespace: "fleet", Name: "eu-1"},
		Conflicts: []apply.Conflict{{Field: apply.Label("tier").String(), Manager: "helm"}},
		Override:  "pass --take-over",
	})
	// Output: Secret/fleet/eu-1: .metadata.labels.tier is owned by "helm"; stop setting it, or pass --take-over to own it
}
