package provider

import (
	"context"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"github.com/graft-fleet/graft/internal/terraform/engine"
	"github.com/graft-fleet/graft/internal/terraform/schema"
)

// These tests call the server as Terraform would, in the cases that no released tofu brings about at will.

func TestWhatNeedsAnUnknownClusterIsDeferredOrRefused(t *testing.T) {
	s := newServer()
	const name = "kubernetes_config_map_v1"
	config := s.sources()[name].Schema.Encode(values{"metadata": []any{values{"name": "x"}}})
	for _, allowed := range []bool{true, false} {
		read, _ := s.ReadDataSource(t.Context(), &tfprotov6.ReadDataSourceRequest{
			TypeName: name, Config: config, ClientCapabilities: &tfprotov6.ReadDataSourceClientCapabilities{DeferralAllowed: allowed},
		})
		imported, _ := s.ImportResourceState(t.Context(), &tfprotov6.ImportResourceStateRequest{
			TypeName: name, ID: "a/b", ClientCapabilities: &tfprotov6.ImportResourceStateClientCapabilities{DeferralAllowed: allowed},
		})
		if (read.Deferred != nil) != allowed || failed(read.Diagnostics) == allowed || (imported.Deferred != nil) != allowed || failed(imported.Diagnostics) == allowed {
			t.Errorf("with deferral allowed = %v: read %+v, imported %+v", allowed, read, imported)
		}
	}
}

func TestFlatStateIsRefusedAndNotTakenForNone(t *testing.T) {
	response, _ := newServer().UpgradeResourceState(t.Context(), &tfprotov6.UpgradeResourceStateRequest{
		TypeName: "kubernetes_namespace", RawState: &tfprotov6.RawState{Flatmap: map[string]string{"id": "x"}},
	})
	if !failed(response.Diagnostics) {
		t.Error("the state was accepted")
	}
}

func TestAnInterruptEndsAWaitAndKeepsTheObject(t *testing.T) {
	w, s := newWorkspace(t), newServer()
	var err error
	s.cluster, err = engine.NewCluster(values{"config_path": w.dir + "/kubeconfig"})
	w.must(err)
	root := s.resources["kubernetes_manifest"].definition().Schema
	planned := root.Encode(values{
		"manifest": engine.Stub(schema.Identity{APIVersion: "v1", Kind: "ConfigMap", Namespace: w.namespace, Name: "x"}).Object,
		"wait":     []any{values{"fields": values{"data.never": "*"}}},
	})
	go func() {
		// Only the wait reads the object.
		_ = engine.Poll(w.Context(), "the wait", func() (string, error) {
			requests, err := w.cp.Requests()
			for _, request := range requests {
				if request.User == w.namespace && request.Verb == "get" && request.Name == "x" {
					return "", nil
				}
			}
			return "it has not begun", err
		})
		_, _ = s.StopProvider(context.Background(), nil)
	}()
	response, err := s.ApplyResourceChange(w.Context(), &tfprotov6.ApplyResourceChangeRequest{TypeName: "kubernetes_manifest", PlannedState: planned, Config: planned})
	w.must(err)
	state, err := decode(response.NewState)
	w.must(err)
	w.equal("x", schema.Get(state, "object", "metadata", "name"))
	w.mentions(response.Diagnostics[0].Summary, "stopped waiting")
}
