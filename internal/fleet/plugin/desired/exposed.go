package desired

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
)

// ProxyDisabled reports whether the Cluster has opted out of the service proxy.
func (t *Target) ProxyDisabled() bool {
	return t.Cluster != nil && strings.EqualFold(t.Cluster.Annotations[greenhouse.AnnotationServiceProxyDisabled], "true")
}

// Exposed returns what a revision exposes, by URL, and the ExposedServicesSynced condition.
func (t *Target) Exposed(revision *Revision) (map[string]greenhouse.ExposedService, meta.Condition) {
	objects, err := revision.Objects()
	if err != nil {
		return nil, meta.False(greenhouse.ExposedServicesSynced, "", "the release's manifest cannot be read")
	}
	exposed := map[string]greenhouse.ExposedService{}
	var problems []string
	for _, obj := range objects {
		if obj.GetAnnotations()[greenhouse.AnnotationExpose] != "true" {
			continue
		}
		entry := greenhouse.ExposedService{Namespace: cmp.Or(obj.GetNamespace(), t.Plugin.Spec.ReleaseNamespace), Name: obj.GetName()}
		var url string
		switch kind := obj.GroupVersionKind().GroupKind().String(); {
		case kind == "Service" && !t.ProxyDisabled():
			url, err = t.exposeService(obj, &entry)
		case kind == "Ingress.networking.k8s.io":
			url, err = t.exposeIngress(obj, &entry)
		default:
			continue
		}
		if err != nil {
			problems = append(problems, t.Values.Mask(fmt.Sprintf("%s %q: %v", obj.GetKind(), obj.GetName(), err)))
		} else {
			exposed[url] = entry
		}
	}
	switch {
	case len(problems) > 0:
		return exposed, meta.False(greenhouse.ExposedServicesSynced, "", Enumerate(problems, "; "))
	case t.ProxyDisabled():
		return exposed, meta.True(greenhouse.ExposedServicesSynced, "ExposedServicesDisabled", "the Cluster has opted out of the service proxy")
	}
	return exposed, meta.True(greenhouse.ExposedServicesSynced, "", "")
}

func (t *Target) exposeService(obj *unstructured.Unstructured, entry *greenhouse.ExposedService) (string, error) {
	var service corev1.Service
	if runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &service) != nil || len(service.Spec.Ports) == 0 {
		return "", errors.New("it has no port")
	}
	if t.Cluster == nil {
		return "", errors.New("the service proxy reaches managed clusters only")
	}
	if t.comesFromSecret(service.Name) {
		return "", errors.New("its name comes from a Secret")
	}
	named := slices.IndexFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
		return port.Name != "" && port.Name == service.Annotations[greenhouse.AnnotationExposedNamedPort]
	})
	port := service.Spec.Ports[max(named, 0)]
	entry.Type, entry.Port = "service", port.Port
	if port.AppProtocol != nil {
		entry.Protocol = *port.AppProtocol
	}
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(service.Name+"--"+t.Plugin.Spec.ReleaseNamespace)))
	return fmt.Sprintf("https://%s--%s.%s.%s", t.Cluster.Name, digest[:7], t.Plugin.Namespace, t.Settings.DNSDomain), nil
}

func (t *Target) exposeIngress(obj *unstructured.Unstructured, entry *greenhouse.ExposedService) (string, error) {
	var ingress networkingv1.Ingress
	if runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &ingress) != nil || len(ingress.Spec.Rules) == 0 {
		return "", errors.New("it has no rule")
	}
	host := cmp.Or(ingress.Annotations[greenhouse.AnnotationExposedHost], ingress.Spec.Rules[0].Host)
	if host == "" || !slices.ContainsFunc(ingress.Spec.Rules, func(rule networkingv1.IngressRule) bool { return rule.Host == host }) {
		return "", fmt.Errorf("set the annotation %s to the host of one of its rules", greenhouse.AnnotationExposedHost)
	}
	if t.comesFromSecret(host) {
		return "", errors.New("its host comes from a Secret")
	}
	entry.Type = "ingress"
	_, domain, _ := strings.Cut(host, ".")
	for _, tls := range ingress.Spec.TLS {
		if len(tls.Hosts) == 0 || slices.Contains(tls.Hosts, host) || slices.Contains(tls.Hosts, "*."+domain) {
			return "https://" + host, nil
		}
	}
	return "http://" + host, nil
}

// comesFromSecret reports whether a secret makes up whole labels of a DNS name. One that the Plugin also
// has in the open, such as a user name that is the chart's name, does not count.
func (t *Target) comesFromSecret(name string) bool {
	spec := t.Plugin.Spec
	return slices.ContainsFunc(t.Values.secrets(), func(each option) bool {
		text := strings.TrimSpace(*each.secret)
		return strings.Contains("."+name+".", "."+text+".") &&
			!strings.Contains(fmt.Sprintln(t.Chart().Name, spec.ReleaseName, spec.ReleaseNamespace, t.Values.WithoutSecrets()), text)
	})
}
