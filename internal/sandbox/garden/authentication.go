package garden

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	apiserverv1beta1 "k8s.io/apiserver/pkg/apis/apiserver/v1beta1"
	"sigs.k8s.io/yaml"

	"github.com/graft-fleet/graft/internal/sandbox"
)

const authenticationKey = "config.yaml"

// NoIssuers is an AuthenticationConfiguration that trusts nobody.
const NoIssuers = "apiVersion: apiserver.config.k8s.io/v1beta1\nkind: AuthenticationConfiguration\njwt: []\n"

// checkAuthentication makes the commonest of Gardener's checks. It does not compile CEL expressions.
func checkAuthentication(text string) error {
	var config apiserverv1beta1.AuthenticationConfiguration
	if err := yaml.Unmarshal([]byte(text), &config); err != nil {
		return err
	}
	versions := []string{"apiserver.config.k8s.io/v1alpha1", "apiserver.config.k8s.io/v1beta1"}
	if config.Kind != "AuthenticationConfiguration" || !slices.Contains(versions, config.APIVersion) {
		return fmt.Errorf("%s must be an AuthenticationConfiguration of %s", authenticationKey, strings.Join(versions, " or "))
	}
	seen := map[string]bool{}
	for i, jwt := range config.JWT {
		switch issuer := jwt.Issuer; {
		case !strings.HasPrefix(issuer.URL, "https://"):
			return fmt.Errorf("jwt[%d].issuer.url must be https", i)
		case seen[issuer.URL]:
			return fmt.Errorf("jwt[%d].issuer.url is a duplicate", i)
		case len(issuer.Audiences) == 0:
			return fmt.Errorf("jwt[%d].issuer.audiences is required", i)
		}
		seen[jwt.Issuer.URL] = true
	}
	return nil
}

func (g *Garden) readAuthentication(ctx context.Context, namespace, name string) (string, error) {
	configMap, err := g.core.CoreV1().ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	text := configMap.Data[authenticationKey]
	return text, checkAuthentication(text)
}

// admitConfigMap refuses an edit that spoils a configuration which a Shoot names.
func (g *Garden) admitConfigMap(ctx context.Context, request *admissionv1.AdmissionRequest) ([]object, error) {
	var configMap corev1.ConfigMap
	if err := json.Unmarshal(request.Object.Raw, &configMap); err != nil {
		return nil, err
	}
	fault := checkAuthentication(configMap.Data[authenticationKey])
	if fault == nil {
		return nil, nil
	}
	shoots, err := g.shoots.Namespace(request.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for i := range shoots.Items {
		shoot, err := fieldsOf(&shoots.Items[i])
		if err != nil {
			return nil, err
		}
		if shoot.authenticationConfigMap() == request.Name {
			return nil, apierrors.NewInvalid(schema.GroupKind{Kind: "ConfigMap"}, request.Name, field.ErrorList{
				field.Forbidden(field.NewPath("data"), fmt.Sprintf("Shoot %s uses it: %v", shoot.Metadata.Name, fault)),
			})
		}
	}
	return nil, nil
}

// follow ties a server's authentication to a Shoot's, from now on.
func (g *Garden) follow(ctx context.Context, shoot *unstructured.Unstructured, server *sandbox.ControlPlane) error {
	fields, err := fieldsOf(shoot)
	if err != nil {
		return err
	}
	g.mu.Lock()
	g.followers[shoot.GetUID()] = server
	g.mu.Unlock()
	return g.applyAuthentication(ctx, fields)
}

// applyAuthentication is the one part of a Shoot's reconcile that the stand-in carries out.
func (g *Garden) applyAuthentication(ctx context.Context, shoot *shootFields) (err error) {
	g.mu.Lock()
	server := g.followers[shoot.Metadata.UID]
	g.mu.Unlock()
	if server == nil {
		return nil
	}
	text := NoIssuers
	if name := shoot.authenticationConfigMap(); name != "" {
		if text, err = g.readAuthentication(ctx, shoot.Metadata.Namespace, name); err != nil {
			return err
		}
	}
	return server.SetAuthenticationConfig([]byte(text))
}
