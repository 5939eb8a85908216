package gardener

import (
	"net/http"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/graft-fleet/graft/internal/fleet/remote"
	"github.com/graft-fleet/graft/internal/sandbox"
)

func TestAGardenThatHangsUpOnAWatchIsNotHealthy(t *testing.T) {
	server, err := sandbox.Serve(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }), nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Stop() })
	kubeconfig, _ := sandbox.Kubeconfig("garden", &rest.Config{Host: server.URL})
	project, err := Open(remote.NewPool(remote.Policy{}, remote.DefaultTurns), kubeconfig, "garden-shop")
	if err != nil {
		t.Fatal(err)
	}
	defer project.Close()
	if _, err := project.shoots.watch(t.Context(), metav1.ListOptions{}); err == nil || project.Health().Err == nil {
		t.Errorf("the watch gave %v, and the health is %+v", err, project.Health())
	}
}
