package migrate_test

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"

	"github.com/graft-fleet/graft/internal/migrate/plugin"
)

var keptOfExample = []string{
	"ConfigMap web-config", "ConfigMap web-service-ca", "Deployment web", "Namespace shop", "PersistentVolumeClaim web-data",
	"RoleBinding system:image-puller", "RoleBinding web-view", "Route web", "Route web-public", "Secret vendor-pull", "Secret web-db",
	"Service web", "ServiceAccount default", "ServiceAccount web",
}

func checkExample(t *testing.T, got objects) {
	t.Helper()
	if diff := cmp.Diff(keptOfExample, got.keys()); diff != "" {
		t.Fatalf("kept (-want +got):\n%s", diff)
	}
	for _, row := range [][3]string{
		{"Namespace shop", "metadata annotations", "map[openshift.io/description: openshift.io/display-name:Shop]"},
		{"Namespace shop", "spec", "<nil>"},
		{"ConfigMap web-service-ca", "data", "<nil>"},
		{"ConfigMap web-service-ca", "metadata annotations", "map[service.beta.openshift.io/inject-cabundle:true]"},
		{"ServiceAccount default", "", "map[apiVersion:v1 imagePullSecrets:[map[name:vendor-pull]] kind:ServiceAccount metadata:map[name:default namespace:shop]]"},
		{"ServiceAccount web", "", "map[apiVersion:v1 kind:ServiceAccount metadata:map[labels:map[app:web] name:web namespace:shop]]"},
		{"RoleBinding system:image-puller", "subjects 0 namespace", "shop-staging"},
		{"PersistentVolumeClaim web-data", "metadata", "map[labels:map[app:web] name:web-data namespace:shop]"},
		{"PersistentVolumeClaim web-data", "spec", "map[accessModes:[ReadWriteOnce] resources:map[requests:map[storage:1Gi]] volumeMode:Filesystem]"},
		{"Deployment web", "metadata annotations", "<nil>"},
		{"Deployment web", "spec template spec volumes 3 emptyDir", "map[]"},
		{"Service web", "metadata annotations", "map[service.beta.openshift.io/serving-cert-secret-name:web-tls]"},
		{"Service web", "spec clusterIP", "<nil>"},
		{"Service web", "spec ipFamilyPolicy", "<nil>"},
		{"Route web", "spec host", "<nil>"},
		{"Route web-public", "spec host", "www.shop.example"},
	} {
		if value := got.at(row[0], row[1]); value != row[2] {
			t.Errorf("%s, %s: got %s, want %s", row[0], row[1], value, row[2])
		}
	}
}

func TestCleanKeepsWhatPeopleMadeInAnOpenShiftProject(t *testing.T) {
	first := graft(t, "clean", example).want(0, "user developer", `PAGE_SIZE: "20"`, "!pod-security")
	checkExample(t, parse(first.out))
	if dropped := strings.Count(first.errOut, "dropped "); dropped != 23 {
		t.Errorf("%d objects dropped, want 23", dropped)
	}
	if second := graftWith(t, first.out, "clean").want(0, "!dropped"); second.out != first.out {
		t.Errorf("a second cleaning changed the result:\n%s", cmp.Diff(first.out, second.out))
	}
	asJSON := graft(t, "clean", "-o", "json", example).want(0)
	if again := graftWith(t, asJSON.out, "clean", "-").want(0); again.out != first.out {
		t.Error("a JSON List gives other bytes than the YAML stream")
	}
}

func TestCleanFollowsEditsToTheDump(t *testing.T) {
	edited := func(edit func(objects)) objects {
		dump := parse(read(example))
		edit(dump)
		return parse(graftWith(t, dump.stream(), "clean").want(0).out)
	}
	checkExample(t, edited(func(dump objects) {
		for _, o := range dump {
			delete(o["metadata"].(map[string]any), "managedFields")
		}
	}))
	got := edited(func(dump objects) {
		pullers := dump["RoleBinding system:image-pullers"]
		pullers["subjects"] = append(pullers["subjects"].([]any), map[string]any{"kind": "Group", "name": "system:serviceaccounts:ci"})
		dump["ServiceAccount default"]["imagePullSecrets"] = dump["ServiceAccount default"]["imagePullSecrets"].([]any)[:1]
		dump["Route web"]["spec"].(map[string]any)["host"] = "old.shop.example"
	})
	contains(t, got.at("RoleBinding system:image-pullers", "subjects"), "serviceaccounts:shop", "serviceaccounts:ci")
	if got["ServiceAccount default"] != nil || got.at("Route web", "spec host") != "old.shop.example" {
		t.Errorf("got\n%s", got.stream())
	}
}

func TestCleanNamesABrokenFileAndWritesNothing(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "a good one.yaml"), object("v1 ConfigMap a", "data: {}"))
	write(t, filepath.Join(dir, "b.yml"), "apiVersion: v1\nkind: A\nkind: B\n")
	if r := graft(t, "clean", dir).want(1, "b.yml:3"); r.out != "" {
		t.Errorf("stdout has %q", r.out)
	}
}

func TestPluginGivesTheSameVerdictsOneObjectAtATime(t *testing.T) {
	ask := func(request any, reply any) (int, string) {
		var out, errOut bytes.Buffer
		code := plugin.Serve(bytes.NewReader(must(json.Marshal(request))), &out, &errOut)
		_ = json.Unmarshal(out.Bytes(), reply)
		return code, errOut.String()
	}
	var metadata plugin.Metadata
	if code, log := ask(map[string]any{}, &metadata); code != 0 || log != "" || metadata.Name != "GraftPlugin" {
		t.Fatalf("got %d, %q and %+v", code, log, metadata)
	}
	kept := ""
	for _, o := range parse(read(example)) {
		var reply struct {
			IsWhiteOut bool
			Patches    jsonpatch.Patch
		}
		raw := must(json.Marshal(o))
		o["extras"] = nil
		if code, log := ask(o, &reply); code != 0 {
			t.Fatal(log)
		}
		if !reply.IsWhiteOut {
			kept += string(must(reply.Patches.Apply(raw)))
		}
	}
	checkExample(t, parse(kept))
	code, log := ask(map[string]any{"apiVersion": "v1", "kind": "Pod", "extras": map[string]any{"pvc-rename-map": "a"}}, nil)
	if contains(t, log, `"type":"PluginRunError"`); code == 0 {
		t.Error("a bad option passed")
	}
}

func TestExplainGivesOwnerEvidenceAndFateButNoValue(t *testing.T) {
	out := strings.Join(strings.Fields(graft(t, "explain", example).want(0, "!ZmFrZS1wYXNzd29yZA").out), " ")
	contains(t, out, `metadata.labels.team person (kubectl) yes managedFields: manager "kubectl-label"`,
		"spec.clusterIP machine (API server) no catalogue: allocated", "Secret/shop/web-tls stays behind: a serving certificate")
}

func TestCommandsLeftForLaterSaySo(t *testing.T) {
	for _, name := range []string{"transfer-pvc", "plugin-manager", "skopeo-sync-gen", "convert", "tunnel-api"} {
		graft(t, name, "--pvc-name", "a").want(1, name+" is not implemented")
	}
}
