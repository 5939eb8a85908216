package gardener

import "testing"

func TestAReconcileJoinsOnlyOperationsThatGardenerRunsInParallel(t *testing.T) {
	for pending, want := range map[string]string{
		"":                                    "reconcile",
		"rotate-ssh-keypair; rotate-ca-start": "rotate-ssh-keypair;rotate-ca-start;reconcile",
		"rotate-credentials-start;reconcile":  "rotate-credentials-start;reconcile",
		"maintain":                            "",
		"retry":                               "",
	} {
		shoot := &Shoot{}
		shoot.Annotations = map[string]string{AnnotationOperation: pending}
		if got, combines := shoot.WithReconcile(); got != want || combines != (want != "") {
			t.Errorf("%q: got %q and %t, want %q", pending, got, combines, want)
		}
	}
}
