package pipeline

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/graft-fleet/graft/internal/migrate/plugin"
)

func configMap(namespace, name string) object {
	return newObject(map[string]any{
		"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"namespace": namespace, "name": name},
		"data": map[string]any{"a": "b"}, "list": []any{int64(1), nil, map[string]any{}},
	}, nil)
}

// checkStage lays steps out as files, and sees that they build to the same objects.
func checkStage(t *testing.T, steps []step) {
	files, _, err := layOut(steps)
	if err != nil {
		t.Fatal(err)
	}
	for name := range files {
		if !fs.ValidPath(name) || strings.Count(name, "/") > 1 || len(filepath.Base(name)) > maxNameBytes || strings.ContainsFunc(name, unicode.IsControl) {
			t.Fatalf("a file is named %q", name)
		}
	}
	objects, plain, err := buildPlain("stage", files)
	if err != nil || !plain {
		t.Fatalf("%v from:\n%s", err, files[kustomizationFile].data)
	}
	var all []byte
	for _, o := range objects {
		all = append(all, asJSON(o.content)...)
	}
	for _, s := range steps {
		if s.out != nil && !bytes.Contains(all, asJSON(built(s).content)) {
			t.Fatalf("%s is not among %s", asJSON(s.out), all)
		}
	}
}

func asJSON(value any) []byte {
	var same any
	text, _ := json.Marshal(value)
	_ = json.Unmarshal(text, &same)
	text, _ = json.Marshal(same)
	return text
}

// A plugin's reply is refused, or makes a stage that builds to what the reply asks for.
func FuzzReply(f *testing.F) {
	for _, seed := range []string{
		`{"patches":[{"op":"remove","path":"/data/x"},{"op":"add","path":"/list/-","value":{"a":null}},{"op":"test","path":"/list/0","value":1}]}`,
		`{"patches":[{"op":"copy","from":"/data","path":"/list/0"},{"op":"move","from":"/list/1","path":"/a~1b"},{"op":"replace","path":"/metadata/name","value":"n"}]}`,
		`{"isWhiteOut":true,"newResources":[{"apiVersion":"a/v1","kind":"B","metadata":{"name":"../b","labels":{}},"spec":[1]}]}`,
		`{"patches":[` + strings.Repeat(`{"op":"copy","from":"/list","path":"/list/-"},`, 40) + `{"op":"remove","path":"/list"}]}`,
		`{"patches":[{"op":"test","path":"/list/1"},{"op":"add","path":"/list/1/a","value":1},{"op":"replace","path":""}]}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var reply plugin.Reply
		if json.Unmarshal([]byte(text), &reply) != nil || len(reply.NewResources) > 1 {
			return
		}
		if steps, err := stepsOfReply(configMap("shop", "the original"), reply); err == nil {
			checkStage(t, steps)
		}
	})
}

// A name stays a name in a stage's paths, patch targets and comments.
func FuzzNames(f *testing.F) {
	for _, name := range []string{"../../x", "a.b", `a\`, ".*", "^$", "a\nb", "a\u2028resources: []", "a #b", "\x1b[2J\u009b", strings.Repeat("ö", 300)} {
		f.Add("..", name)
		f.Add(name, "a")
	}
	f.Fuzz(func(t *testing.T, namespace, name string) {
		if name == "" || !utf8.ValidString(namespace) || !utf8.ValidString(name) {
			return
		}
		kept, dropped := configMap(namespace, name), configMap(namespace, name+"-")
		out := configMap(namespace, name).content
		delete(out, "list")
		checkStage(t, []step{{in: kept, out: out, patch: plugin.Patch(kept.content, out)}, {in: dropped}})
		if folder := kept.ref.folder(); !fs.ValidPath(folder) || strings.Contains(folder, "/") || strings.HasPrefix(folder, ".") {
			t.Errorf("namespace %q has the folder %q", namespace, folder)
		}
	})
}

// Options are refused, or work on any request. What the plugin then answers is a patch that applies.
func FuzzRequest(f *testing.F) {
	f.Add(`{"apiVersion":"v1","kind":"Pod","metadata":{"name":"p","uid":"1"},"spec":{"containers":[{"image":"a/b"}],"volumes":[{"persistentVolumeClaim":{"claimName":"a"}}]}}`,
		`{"registry-replacement":"a=b","pvc-rename-map":"a:b","add-annotations":"a/b=c=d","downscale-workloads":false}`)
	f.Fuzz(func(t *testing.T, text, flags string) {
		var request map[string]any
		options, err := ParseOptions(flags)
		if delete(options, "rules"); err != nil || json.Unmarshal([]byte(text), &request) != nil || newObject(request, nil).ref.name == "" {
			return
		}
		request["extras"] = options
		var stdout, stderr bytes.Buffer
		if plugin.Serve(bytes.NewReader(asJSON(request)), &stdout, &stderr) != 0 {
			return
		}
		var reply plugin.Reply
		delete(request, "extras")
		if err = json.Unmarshal(stdout.Bytes(), &reply); err == nil {
			_, _, err = applyPatch(request, reply.Patches)
		}
		if err != nil {
			t.Errorf("%s with %s gave %s: %v", text, flags, &stdout, err)
		}
	})
}
