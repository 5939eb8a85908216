package e2e

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/graft-fleet/graft/internal/expect"
	"github.com/graft-fleet/graft/internal/sandbox/demo"
	"github.com/graft-fleet/graft/internal/sandbox/garden"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
)

func instruction(spec string) string {
	return `{apiVersion: shoot-grafter.cloudoperators.dev/v1alpha1, kind: CareInstruction, metadata: {name: shop, namespace: acme},
spec: {gardenClusterKubeConfigSecretName: {name: garden-shop, key: kubeconfig}, gardenNamespace: garden-shop, ` + spec + `}}`
}

func preset(selector, greeting string) string {
	return `{apiVersion: greenhouse.sap/v1alpha1, kind: PluginPreset, metadata: {name: hello, namespace: acme}, spec: {clusterSelector: ` + selector + `,
plugin: {pluginDefinitionRef: {name: hello}, releaseName: hello, releaseNamespace: addons, optionValues: [{name: greeting, value: ` + greeting + `}]}}}`
}

func previewShowsWhatAFileWouldDo(w world) {
	_, err := w.Garden.CreateShoot(w.Context(), garden.ShootOptions{Namespace: demo.ShopProject, Name: "staging", Labels: map[string]string{"tier": "staging"}})
	w.must(err)
	w.settle()
	before, err := w.Hub.Requests()
	w.must(err)
	const production = "shootSelector: {labelSelector: {matchLabels: {tier: production}}}"
	for _, tc := range []struct {
		file string
		says []string
	}{
		{"", []string{"0 to onboard, 0 to update, 0 to offboard, 2 unchanged, 1 excluded", "Clusters: 0 to", "0 to install, 0 to upgrade, 0 to uninstall, 1 kept, 1 blocked"}},
		{instruction(production + ", additionalLabels: {team: shop}"),
			[]string{`change Cluster web - label tier: "production"`, "UNINSTALL Plugin hello-web on web (release addons/hello)"}},
		{instruction("additionalLabels: {team: shop, tier: production}"),
			[]string{"onboard Shoot garden-shop/staging", "create Cluster staging", "install Plugin hello-staging on staging", "0 to uninstall"}},
		{instruction("propagateLabels: [tier], shootSelector: {expression: 'false'}"), []string{"exclude Shoot garden-shop/web", "0 to uninstall"}},
		{preset("{matchLabels: {tier: production}}", "Hi"), []string{"upgrade Plugin hello-web on web (release addons/hello): values differ: greeting"}},
		{"{apiVersion: v1, kind: Namespace, metadata: {name: acme}}\n---\n" + preset("{matchLabels: {greenhouse.sap/cluster: legacy}}", "Welcome"),
			[]string{"install Plugin hello-legacy", "UNINSTALL Plugin hello-web", "Without effect here: Namespace/acme"}},
	} {
		args := []string{"fleet", "preview", "-A"}
		if tc.file != "" {
			args = append(args, w.file("proposal.yaml", tc.file))
		}
		out := w.graft(args...)
		w.must(expect.Contains(strings.Join(strings.Fields(out), " "), tc.says...))
		w.must(expect.Same(true, json.Valid([]byte(w.graft(append(args, "-o", "json")...)))))
	}
	for file, says := range map[string]string{
		instruction("propagateLabel: [tier]"):                                  `proposal.yaml:1: CareInstruction shop: strict decoding error: unknown field "spec.propagateLabel"`,
		instruction("shootSelector: {expression: 'object.'}"):                  "shootSelector.expression",
		strings.Replace(preset("{}", "Hi"), "PluginPreset", "Pluginpreset", 1): "check the kind",
		strings.Replace(preset("{}", "Hi"), "hello", "Hello", 1):               "metadata.name",
		strings.Replace(instruction(""), ".dev/", "/", 1):                      "set apiVersion to shoot-grafter.cloudoperators.dev/v1alpha1",
		strings.Replace(preset("{}", "Hi"), "v1alpha1", "v1", 1):               "set apiVersion to greenhouse.sap/v1alpha1",
	} {
		out, err := w.command(sandboxtest.Binary(w.T, "graft"), "fleet", "preview", w.file("proposal.yaml", file)).CombinedOutput()
		w.must(expect.Contains(fmt.Sprint(string(out), err), says, "exit status 1"))
	}
	after, err := w.Hub.Requests()
	w.must(err)
	for _, request := range after[len(before):] {
		if request.IsWrite() && request.Resource != "leases" {
			w.Errorf("the preview wrote: %s", request)
		}
	}
}
