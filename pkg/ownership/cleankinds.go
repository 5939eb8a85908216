package ownership

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
)

const (
	requesterAnnotation     = "openshift.io/requester"
	pullSecretRefAnnotation = "openshift.io/internal-registry-pull-secret-ref"
	sidecarAnnotation       = "sidecar.istio.io/status"
	rerunnableJobAnnotation = "crane.konveyor.io/job-idempotent"
	// suffixAlphabet is what Kubernetes makes the random end of a name from.
	suffixAlphabet = "bcdfghjklmnpqrstvwxz2456789"
	// firstOpenShiftUID starts the ranges that OpenShift gives to namespaces.
	firstOpenShiftUID = 1_000_000_000
)

// cleanKind does what the catalogue's rules cannot say.
func (m *member) cleanKind() {
	switch m.id.Kind {
	case "ServiceAccount":
		m.cleanSecretRefs(m.id.Name, "secrets")
		m.cleanSecretRefs(m.id.Name, "imagePullSecrets")
	case "Pod":
		m.cleanPod()
	case "PersistentVolumeClaim":
		// The catalogue spares a class that a StatefulSet's controller sent, but nobody sent this one.
		if class := (Path{"spec", "storageClassName"}); asString(class.In(m.Source)) != "" && m.Unowned(class) {
			m.remove(class, machine("admission", "the source's default class", Evidence{SourceManagedFields, "no manager sent it"}))
		}
	case "ValidatingWebhookConfiguration.admissionregistration.k8s.io", "MutatingWebhookConfiguration.admissionregistration.k8s.io",
		"CustomResourceDefinition.apiextensions.k8s.io", "APIService.apiregistration.k8s.io":
		for _, path := range slices.Concat(pathsIn(m.Source, "webhooks", "*", "clientConfig", "caBundle"), pathsIn(m.Source, "spec", "caBundle"),
			pathsIn(m.Source, "spec", "conversion", "webhook", "clientConfig", "caBundle")) {
			if m.addedLater(path) {
				m.remove(path, machine("", "written by another manager than the object's author"))
			}
		}
	}
	for _, spec := range PodSpecs(m.Source) {
		m.notePodSpec(spec)
	}
}

// PodSpecs returns the path of every Pod specification in an object of any kind.
func PodSpecs(obj map[string]any) []Path {
	var found []Path
	var walk func(value any, at Path)
	walk = func(value any, at Path) {
		if _, isSpec := dig(value, "containers", "0").(map[string]any); isSpec {
			found = append(found, at)
			return
		}
		for i, item := range asList(value) {
			walk(item, at.With(strconv.Itoa(i)))
		}
		for name, field := range asMap(value) {
			if asMap(field) != nil || asList(field) != nil {
				walk(field, at.With(name))
			}
		}
	}
	for _, root := range []string{"spec", "template", "objects"} {
		walk(obj[root], Path{root})
	}
	slices.SortFunc(found, slices.Compare)
	return found
}

// generatedFor reports whether a Secret's name is one that the platform makes for an account.
func generatedFor(account, name string) bool {
	const suffix, shortened = 5, 40
	for _, infix := range []string{"-dockercfg-", "-token-"} {
		at := len(name) - suffix - len(infix)
		if at <= 0 || !strings.HasPrefix(name[at:], infix) {
			continue
		}
		// People name tokens too, as in ci-token-admin, but seldom for the platform's own accounts.
		random := infix != "-token-" || strings.Trim(name[len(name)-suffix:], suffixAlphabet) == "" ||
			slices.Contains([]string{"default", "builder", "deployer"}, account)
		return random && (name[:at] == account || at >= shortened && len(account) > at && name[:shortened-10] == account[:shortened-10])
	}
	return false
}

func (m *member) hasGeneratedName() bool {
	return generatedFor(asString(dig(m.metadata, annotationsField, AccountNameAnnotation)), m.id.Name)
}

// generatedSecret judges a reference by the Secret if that is at hand, and else by its name.
func (m *member) generatedSecret(account, name string) bool {
	if secret := m.set.byID[ID{"Secret", m.id.Namespace, name}]; secret != nil {
		return secret.droppedWhole() && (secret.rule.Class == ClassPullSecrets || secret.Source["type"] == AccountTokenSecretType)
	}
	if slices.Contains(m.set.options.Keep, ClassPullSecrets) && strings.Contains(name, "-dockercfg-") {
		return false
	}
	return name != "" && name == dig(m.metadata, annotationsField, pullSecretRefAnnotation) || generatedFor(account, name)
}

// cleanSecretRefs judges entries by value, since the last writer owns such a list whole.
func (m *member) cleanSecretRefs(account string, list ...string) {
	for _, path := range pathsIn(m.Source, Path(list).With("*")...) {
		if m.generatedSecret(account, asString(dig(path.In(m.Source), "name"))) {
			m.remove(path, machine("control plane", "a Secret generated for the account; the target makes its own"))
		}
	}
}

func (m *member) cleanPod() {
	spec := asMap(m.Source["spec"])
	account := asString(spec["serviceAccountName"])
	if account == "" {
		account = "default"
	}
	m.cleanSecretRefs(account, "spec", "imagePullSecrets")
	volumes, containers := map[string]Verdict{}, map[string]Verdict{}
	for _, path := range pathsIn(m.Source, "spec", "volumes", "*") {
		volume := path.In(m.Source)
		name := asString(dig(volume, "name"))
		projected := strings.HasPrefix(name, "kube-api-access-") && len(name) == len("kube-api-access-xxxxx") && dig(volume, "projected") != nil
		if projected || dig(volume, "secret", "secretName") == name && generatedFor(account, name) {
			volumes[name] = machine("admission", "the account's token; the target mounts its own")
		}
	}
	var sidecar struct{ InitContainers, Containers, Volumes []string }
	if status := asString(dig(m.metadata, annotationsField, sidecarAnnotation)); json.Unmarshal([]byte(status), &sidecar) == nil {
		why := machine("Istio", "listed in "+sidecarAnnotation)
		m.remove(Path{metadataField, annotationsField, sidecarAnnotation}, why)
		for _, name := range sidecar.Volumes {
			volumes[name] = why
		}
		for _, name := range slices.Concat(sidecar.InitContainers, sidecar.Containers) {
			containers[name] = why
		}
	}
	m.removeNamed(containers, "spec", "containers", "*")
	m.removeNamed(containers, "spec", "initContainers", "*")
	m.removeNamed(volumes, "spec", "volumes", "*")
	m.removeNamed(volumes, "spec", "containers", "*", "volumeMounts", "*")
	m.removeNamed(volumes, "spec", "initContainers", "*", "volumeMounts", "*")
	// The list is atomic, so its owner is credited with what admission appended.
	for _, path := range pathsIn(m.Source, "spec", "tolerations", "*") {
		toleration := asMap(path.In(m.Source))
		standard := toleration["key"] == "node.kubernetes.io/not-ready" || toleration["key"] == "node.kubernetes.io/unreachable"
		if standard && scalarText(toleration["tolerationSeconds"]) == "300" && m.Stored() && !m.object.recorded(path) {
			m.remove(path, machine("admission", "a default toleration"))
		}
	}
}

func (m *member) removeNamed(names map[string]Verdict, steps ...string) {
	for _, path := range pathsIn(m.Source, steps...) {
		if why, found := names[asString(dig(path.In(m.Source), "name"))]; found {
			m.remove(path, why)
		}
	}
}

// notePodSpec names what a Pod specification keeps, and what may not work on the target.
func (m *member) notePodSpec(spec Path) {
	kept := func(steps ...string) []Path {
		return slices.DeleteFunc(pathsIn(m.Source, spec.With(steps...)...), m.cut.covers)
	}
	for _, holder := range []Path{nil, {"containers", "*"}, {"initContainers", "*"}} {
		for _, context := range kept(holder.With("securityContext")...) {
			for _, field := range []Path{{"runAsUser"}, {"runAsGroup"}, {"fsGroup"}, {"seLinuxOptions", "level"}} {
				path := context.With(field...)
				text := scalarText(path.In(m.Source))
				if id, err := strconv.ParseInt(text, 10, 64); text != "" && (err != nil || id >= firstOpenShiftUID) && !m.cut.covers(path) {
					m.note("%s is kept as %s, which the target's namespace may not allow", path, text)
				}
			}
		}
	}
	for _, path := range slices.Concat(kept("containers", "*", "image"), kept("initContainers", "*", "image")) {
		image := asString(path.In(m.Source))
		if strings.HasPrefix(image, "image-registry.openshift-image-registry.svc") || strings.HasPrefix(image, "docker-registry.default.svc") {
			m.note("image %s is in the source's internal registry and is not moved; copy it with skopeo", image)
		}
	}
	for _, path := range kept("imagePullSecrets", "*", "name") {
		if name := asString(path.In(m.Source)); m.generatedSecret("", name) {
			m.note("pull secret %s was generated by the source, and will not exist on the target", name)
		}
	}
}

// SetByLimitRange reports whether admission says that it filled in a request or limit of a Pod's container.
func SetByLimitRange(pod map[string]any, path Path) bool {
	const depth = 6 // spec.containers[0].resources.limits.cpu
	said, found := strings.CutPrefix(asString(dig(pod, metadataField, annotationsField, "kubernetes.io/limit-ranger")), "LimitRanger plugin set: ")
	if !found || len(path) != depth {
		return false
	}
	container := map[string]string{"containers": "container", "initContainers": "init container"}[path[1]]
	ending := " " + strings.TrimSuffix(path[4], "s") + " for " + container + " " + asString(dig(path[:3].In(pod), "name"))
	return slices.ContainsFunc(strings.Split(said, "; "), func(clause string) bool {
		resources, matches := strings.CutSuffix(clause, ending)
		return matches && slices.Contains(strings.Split(resources, ", "), path[5])
	})
}

// JobFinished reports whether obj is a Job that has completed or failed for good.
func JobFinished(obj map[string]any) bool {
	return kindOf(obj) == "Job.batch" && (dig(obj, "status", "completionTime") != nil ||
		slices.ContainsFunc(asList(dig(obj, "status", "conditions")), func(condition any) bool {
			return dig(condition, "status") == "True" &&
				slices.Contains([]string{"Complete", "Failed", "SuccessCriteriaMet", "FailureTarget"}, asString(dig(condition, "type")))
		}))
}

// finishJob keeps a finished Job from running again, since a copy has no status.
func (m *member) finishJob() {
	spec := asMap(m.Object["spec"])
	switch {
	case m.id.Kind != "Job.batch" || spec == nil || spec["suspend"] == true || dig(m.metadata, annotationsField, rerunnableJobAnnotation) == "true":
	case JobFinished(m.Source):
		spec["suspend"] = true
		m.note("it has finished, so the copy is suspended and will not run again")
	case m.Stored():
		m.note("it has not finished, and starts from the beginning on the target")
	}
}

// InstalledByOperator reports whether an operator or OLM keeps a cluster-wide object, such as a CRD.
func InstalledByOperator(obj map[string]any) bool {
	for name := range asMap(dig(obj, metadataField, annotationsField)) {
		if strings.HasPrefix(name, "operators.operatorframework.io/") {
			return true
		}
	}
	return dig(obj, metadataField, "ownerReferences", "0") != nil || dig(obj, metadataField, labelsField, "olm.managed") == "true"
}

// InstalledByTool is [InstalledByOperator], and also holds for a part of a Helm release or of a cluster's add-ons.
// A copy of one would be in the way when that is installed.
func InstalledByTool(obj map[string]any) bool {
	return InstalledByOperator(obj) || dig(obj, metadataField, annotationsField, HelmReleaseNameAnnotation) != nil ||
		dig(obj, metadataField, labelsField, "addonmanager.kubernetes.io/mode") != nil
}
