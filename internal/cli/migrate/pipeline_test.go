package migrate_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
)

const inShop = "namespace: shop | "

// inExport moves the test into a folder that has an export of the objects.
func inExport(t *testing.T, text string) {
	t.Helper()
	t.Chdir(t.TempDir())
	write(t, "export/resources/shop/all.yaml", text)
}

func transform(t *testing.T, args ...string) result {
	t.Helper()
	return graft(t, append([]string{"transform", "--plugin-dir", "none"}, args...)...)
}

// rendered applies, and checks that the real kustomize builds the same from the last stage.
func rendered(t *testing.T) objects {
	t.Helper()
	graft(t, "apply", "--overwrite").want(0)
	stages := must(filepath.Glob("transform/[0-9]*"))
	built, err := exec.Command(sandboxtest.Program(t, "kustomize"), "build", stages[len(stages)-1]).CombinedOutput()
	if err != nil {
		t.Fatalf("kustomize: %v\n%s", err, built)
	}
	got := parse(read("output/output.yaml"))
	if diff := cmp.Diff(parse(string(built)), got); diff != "" {
		t.Fatalf("(-kustomize +graft):\n%s", diff)
	}
	return got
}

func TestOpenShiftNeedsNoExtraPlugin(t *testing.T) {
	inExport(t, read(example))
	transform(t).want(0, "14 objects kept, 23 dropped")
	checkExample(t, rendered(t))
	contains(t, read("transform/10_KubernetesPlugin/kustomization.yaml"), "# - input/ServiceAccount__v1_shop_builder.yaml", "path: patches/shop--apps-v1--Deployment--web.patch.yaml")
	contains(t, strings.Join(must(filepath.Glob("output/resources/*/*")), " "), "_cluster/Namespace__v1_clusterscoped_shop.yaml", "RoleBinding_rbac.authorization.k8s.io_v1_shop_system_image-puller_")
	transform(t).want(1, "--overwrite")
	graft(t, "apply").want(1, "--overwrite")
	transform(t, "--overwrite", "--optional-flags", `{"PVC-storage-class-map":"gp3-csi:fast"}`).want(0)
	contains(t, rendered(t).at("PersistentVolumeClaim web-data", "spec"), "storageClassName:fast")

	write(t, "flags.yaml", "ordered: true\noutput-dir: elsewhere\nskip-cluster-scoped: true\nexport-dir: export\n")
	graft(t, "--debug", "apply", "-f", "flags.yaml", "-o", "ordered").want(0)
	contains(t, strings.Join(must(filepath.Glob("ordered/resources/*/*")), " "), "340_Deployment_apps_v1_shop_web.yaml", "!Namespace")
	_ = filepath.WalkDir(".", func(path string, entry fs.DirEntry, _ error) error {
		if mode := must(entry.Info()).Mode(); path != "." && mode&0o077 != 0 {
			t.Errorf("%s has mode %s", path, mode)
		}
		return nil
	})
}

func TestValidateFailsRoutesOnPlainKubernetesAndCountsBundledCRDs(t *testing.T) {
	inExport(t, read(example)+widgetCRD("example.com")+object("example.com/v1 Widget w", inShop+"spec: {}"))
	transform(t).want(0)
	graft(t, "apply").want(0)
	write(t, "api.json", `{"apiResourceLists":[{"groupVersion":"v1","resources":[{"name":"services","kind":"Service"}]},
		{"groupVersion":"apps/v2","resources":[{"name":"deployments","kind":"Deployment"}]}]}`)
	graft(t, "validate", "--api-resources", "api.json").want(1, "Mode: offline (api-resources: api.json)", "available as apps/v2",
		"kind Secret not found", "will create Secret web-tls", "will fill web-service-ca", "Summary: 11 scanned, 2 compatible, 9 incompatible", "Result: FAILED")
	contains(t, read("validate/report.json"), `"resourcePlural": "widgets"`)
	contains(t, read("validate/failures/Route_route.openshift.io_v1_shop.yaml"), "status: Incompatible")
}

func TestEachPatchReachesOneObject(t *testing.T) {
	const stored = "namespace: shop, uid: u | "
	inExport(t, object("v1 ConfigMap a.b", stored+"data: {k: dot}")+object("v1 ConfigMap a-b", stored+"data: {k: dash}")+
		object("a.example/v1 Gateway g", stored+"spec: {k: a}")+object("b.example/v1 Gateway g", stored+"spec: {k: b}")+
		object("v1 Service s", stored+"spec: {}")+object("serving.knative.dev/v1 Service s", stored+"status: {}")+
		object("x.example/v1 Role a:b", stored+"spec: {}")+object("x.example/v1 Role a-b", stored+"status: {}"))
	transform(t).want(0)
	if got := rendered(t); len(got) != 8 {
		t.Errorf("got %v", got.keys())
	}
}

func TestOptionsReachEveryTemplateAndKeepKeysAndValuesWhole(t *testing.T) {
	inExport(t, object("batch/v1 CronJob c", "namespace: shop, annotations: {example.com/old: x} | spec: {jobTemplate: {spec: {template: {spec: "+
		"{containers: [{image: docker.io/a/b}, {image: docker.io/ab/c}], volumes: [{persistentVolumeClaim: {claimName: old}}]}}}}}")+
		object("apps/v1 Deployment d", inShop+"spec: {replicas: 3, template: {spec: {containers: [{}], volumes: [{persistentVolumeClaim: {claimName: old}}]}}}")+
		object("v1 PersistentVolumeClaim old", inShop+"spec: {}")+object("v1 Secret s", inShop+"data: {}"))
	transform(t, "--optional-flags", `{"pvc-rename-map":"old"}`).want(1, "pvc-rename-map", "OLD:NEW")
	if _, err := os.Stat("transform"); err == nil {
		t.Error("a failed run left its folder")
	}
	transform(t, "--optional-flags", `{"add-annotations":"example.com/k=a=b","remove-annotations":"example.com/old","pvc-rename-map":"old:new",
		"registry-replacement":"docker.io=m.example,docker.io/a=a.example","extra-whiteouts":"Secret","downscale-workloads":"true"}`).want(0)
	contains(t, rendered(t).stream(), "example.com/k: a=b", "!example.com/old", "a.example/b", "m.example/ab/c", "claimName: new", "!: old", "!Secret", "replicas: 0", `original-replicas: "3"`)
}

func TestBinaryPluginsRunAsStagesWithTheirOperationsInOrder(t *testing.T) {
	inExport(t, object("example.com/v1 Thing a", inShop+"items: [a, b, c]"))
	write(t, "plugins/deep/list", `#!/bin/sh
request=$(cat)
case "$request" in
'{}') echo '{"name":"ListPlugin","version":"v2","requestVersion":["v1"],"responseVersion":["v1"],"optionalFields":[{"flagName":"fail","help":"h","example":"e"}]}';;
*'"fail":"yes"'*) echo '{"type":"PluginRunError","message":"as asked"}' >&2; exit 1;;
*) echo 'level=info msg=hello' >&2; echo '{"patches":[{"op":"remove","path":"/items/0"},{"op":"remove","path":"/items/0"},{"op":"remove","path":"/absent"},
  {"op":"add","path":"/items/-","value":"d"},{"op":"add","path":"/items/-","value":"e"}],
  "newResources":[{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"made","namespace":"shop"},"data":{"k":"v"}}]}';;
esac`)
	write(t, "plugins/deploy.sh", "#!/bin/sh\nexit 1\n")
	graft(t, "transform", "list-plugins", "-p", "plugins").want(1, "deploy.sh: exit status 1")
	graft(t, "transform", "optionals").want(0, "deploy.sh does not look like a plugin", "Plugin: ListPlugin (version v2)\n    fail: h\n        Example: e")
	transform(t, "--stage-optionals", `ListPlugin={"fail":"yes"}`).want(1, "as asked")
	transform(t).want(0, "msg=hello", "stage 15_ListPlugin")
	if got := rendered(t); got.at("Thing a", "items") != "[c d e]" || got.at("ConfigMap made", "data k") != "v" {
		t.Errorf("got\n%s", got.stream())
	}
	transform(t, "NoSuchPlugin").want(1, "no plugin NoSuchPlugin")
}

func TestAFlagsFileMayHoldOnlyKnownFlags(t *testing.T) {
	inExport(t, object("v1 ConfigMap a", inShop+"data: {}"))
	for text, want := range map[string]string{
		"namespaces: a": `did you mean "namespace"`, "label_selector: a": `did you mean "label-selector"`, "xyzzy: a": `flags.yaml: unknown flag "xyzzy"`,
	} {
		graft(t, "export", "-f", write(t, "flags.yaml", text)).want(1, want)
	}
	transform(t, "-f", write(t, "flags.yaml", "{namespace: a, pvc-name: b, ordered: true, Transform-Dir: stages}")).want(0)
	graft(t, "apply", "-t", "stages").want(0)
}

func TestOverwriteReplacesOnlyTheCommandsOwnFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "elsewhere/ConfigMap__v1_shop_a.yaml", object("v1 ConfigMap a", inShop+"data: {}"))
	write(t, "export/resources/shop/ConfigMap__v1_shop_b.yaml", object("v1 ConfigMap b", inShop+"data: {}"))
	if err := os.Symlink("../../elsewhere", "export/resources/linked"); err != nil {
		t.Fatal(err)
	}
	transform(t).want(0, "2 objects kept")
	if err := os.Remove("export/resources/linked"); err != nil {
		t.Fatal(err)
	}
	graft(t, "apply", "--overwrite", "-o", "export").want(1, "that apply did not write")
	graft(t, "apply").want(0)
	graft(t, "apply", "--overwrite", "--ordered").want(0)
	notes := write(t, "output/resources/shop/notes.yaml", "precious")
	graft(t, "apply", "--overwrite").want(1, "resources/shop/notes.yaml")
	contains(t, read(notes), "precious")
}

func TestInstructionsWithOptionalsOnOneOfTwoStages(t *testing.T) {
	inExport(t, object("v1 ConfigMap a", inShop+"data: {}"))
	write(t, "plan.yaml", "stages:\n- {name: KubernetesPlugin, optionals: {add-annotations: a=b}}\n- Mine\n")
	transform(t, "--instructions-file", "plan.yaml").want(0, "10_KubernetesPlugin", "20_Mine")
	contains(t, rendered(t).stream(), "a: b")
	transform(t, "--instructions-file", write(t, "plan.yaml", "stages: [KubernetesPlugin]")).want(1, "20_Mine is not in the instructions")
	transform(t, "--instructions-file", write(t, "plan.yaml", "stages: [A, A]")).want(1, "twice")
	transform(t, "--instructions-file", write(t, "plan.yaml", "steps: [A]")).want(1, "unknown key")
}

func TestHandEditsSurviveAndStaleStagesAreReported(t *testing.T) {
	inExport(t, object("v1 ConfigMap a", "namespace: shop, uid: u | data: {k: v}"))
	transform(t, "KubernetesPlugin", "Mine").want(0)
	const first, mine = "transform/10_KubernetesPlugin/kustomization.yaml", "transform/20_Mine/kustomization.yaml"
	write(t, mine, read(mine)+"# why\nnamespace: moved\n")
	contains(t, rendered(t).stream(), "namespace: moved")

	write(t, first, read(first)+"commonAnnotations: {early: edit}\n")
	graft(t, "apply", "--overwrite").want(1, "20_Mine is stale")
	transform(t).want(0, "20_Mine was stale")
	contains(t, rendered(t).stream(), "namespace: moved", "early: edit")

	write(t, "export/resources/shop/b.yaml", object("v1 ConfigMap b", "namespace: shop, uid: u | data: {k: v}"))
	transform(t, "--overwrite").want(0, "keeps your edits")
	contains(t, rendered(t).at("ConfigMap b", "metadata"), "namespace:moved", "early:edit", "!uid")
	contains(t, read(mine), "# why")
}

func TestCranesOwnStageBuildsAndCanBeGeneratedAgain(t *testing.T) {
	dump := object("v1 ConfigMap a.b", "namespace: shop, uid: u | data: {}")
	inExport(t, dump+object("v1 ServiceAccount default", inShop+"secrets: []"))
	write(t, "transform/10_KubernetesPlugin/input/ConfigMap__v1_shop_a.b.yaml", dump)
	write(t, "transform/10_KubernetesPlugin/patches/shop--v1--ConfigMap--a.b.patch.yaml", "- {op: remove, path: /metadata/uid}\n")
	write(t, "transform/10_KubernetesPlugin/kustomization.yaml", "resources: [input/ConfigMap__v1_shop_a.b.yaml]\n"+
		"patches: [{path: patches/shop--v1--ConfigMap--a.b.patch.yaml, target: {version: v1, kind: ConfigMap, name: a.b, namespace: shop}}]\n")
	contains(t, rendered(t).stream(), "a.b", "!uid")
	transform(t, "--overwrite").want(0, "a copy of stage")
	contains(t, rendered(t).stream(), "a.b", "!uid", "!default")
}

func TestAnObjectThatKustomizeWouldOmitIsKept(t *testing.T) {
	inExport(t, object("v1 ConfigMap a", "namespace: shop, annotations: {config.kubernetes.io/local-config: 'true'} | data: {}"))
	transform(t).want(0)
	const path = "transform/10_KubernetesPlugin/kustomization.yaml"
	for _, edit := range []string{"", "namePrefix: x\n"} {
		write(t, path, read(path)+edit)
		graft(t, "apply", "--overwrite").want(0)
		contains(t, read("output/output.yaml"), "config.kubernetes.io/local-config")
	}
}

func TestNamesCannotLeadOutsideTheOutputFolder(t *testing.T) {
	inExport(t, object("v1 ConfigMap ../../../x", "namespace: ../../.. | data: {}")+object("v1 ConfigMap "+strings.Repeat("n", 253), "namespace: .. | data: {}"))
	transform(t).want(0)
	graft(t, "apply", "--ordered").want(0)
	if files := must(filepath.Glob("output/resources/*/*")); len(files) != 2 || len(must(os.ReadDir("."))) != 3 {
		t.Errorf("got %v", files)
	}
	graft(t, "apply", "--overwrite", "-o", ".").want(1, "refusing to overwrite")
}

func TestABrokenFileLeavesTheEarlierOutputWhole(t *testing.T) {
	inExport(t, object("v1 ConfigMap a", inShop+"data: {}"))
	transform(t).want(0)
	before := rendered(t)
	write(t, "export/resources/shop/bad.yaml", "kind: A\nspec:\n\tx: 1\n")
	transform(t, "--overwrite").want(1, "bad.yaml:3")
	write(t, "transform/10_KubernetesPlugin/input/ConfigMap__v1_shop_a.yaml", "a: b\na: c\n")
	graft(t, "apply", "--overwrite").want(1, "ConfigMap__v1_shop_a.yaml:2")
	if diff := cmp.Diff(before, parse(read("output/output.yaml"))); diff != "" || len(must(os.ReadDir("."))) != 3 {
		t.Errorf("the output changed, or a folder was left: %s", diff)
	}
}

func TestWindowsLineEndingsAreNoEditAndAnEmptyKustomizationIsNoStage(t *testing.T) {
	inExport(t, object("v1 ConfigMap c", inShop+"data: {a: old}"))
	transform(t).want(0)
	for _, path := range must(filepath.Glob("transform/*/*/*.yaml")) {
		write(t, path, strings.ReplaceAll(read(path), "\n", "\r\n"))
	}
	write(t, "export/resources/shop/all.yaml", object("v1 ConfigMap c", inShop+"data: {a: new}"))
	transform(t).want(0, "!edits")
	contains(t, rendered(t).stream(), "a: new")
	write(t, "transform/10_KubernetesPlugin/kustomization.yaml", "")
	graft(t, "apply", "--overwrite").want(1, "lists no object")
}

func TestFilesThatKustomizeBuildsAreReadLikeAnyOther(t *testing.T) {
	inExport(t, object("v1 ConfigMap c", inShop+"data: {a: b}"))
	transform(t).want(0)
	const stage, extra = "transform/10_KubernetesPlugin/", "apiVersion: v1\r\nkind: ConfigMap\r\nmetadata:\r\n  name: größe\r\n"
	write(t, stage+"kustomization.yaml", "---\n# Empty.\n---\nnamePrefix: x-\nresources: [my extra.yaml]")
	write(t, stage+"my extra.yaml", must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(extra)))
	graft(t, "apply").want(0)
	contains(t, read("output/output.yaml"), "name: x-größe")
	write(t, stage+"my extra.yaml", extra+"  name: again")
	graft(t, "apply", "--overwrite").want(1, `my extra.yaml:5: key "name" is given twice`)
	write(t, stage+"my extra.yaml", strings.Replace(extra, "größe", "a,b", 1))
	graft(t, "apply", "--overwrite").want(1, "kustomize: ")
}

func TestTheWholeExportIsReadAndAStageMayChooseTheOrder(t *testing.T) {
	inExport(t, object("v1 ConfigMap c", inShop+"data: {}"))
	write(t, "export/failures/shop/secrets.yaml", "error: forbidden")
	write(t, "export/extra/policy.yaml", object("example.com/v1 Added first", inShop+"spec: {}"))
	transform(t).want(0, "2 objects kept")
	const kustomization = "transform/10_KubernetesPlugin/kustomization.yaml"
	write(t, kustomization, read(kustomization)+"sortOptions: {order: fifo}\n")
	graft(t, "apply").want(0)
	if output := read("output/output.yaml"); strings.Index(output, "Added") > strings.Index(output, "ConfigMap") {
		t.Errorf("have\n%s", output)
	}
}
