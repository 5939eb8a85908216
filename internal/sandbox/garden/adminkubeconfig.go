package garden

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// AdminKubeconfigUser is who a Shoot's API server sees behind an admin kubeconfig.
const AdminKubeconfigUser = "adminkubeconfig"

const (
	defaultExpirationSeconds = 3600
	minExpirationSeconds     = 600
	maxExpirationSeconds     = 24 * 3600
)

var requestKind = schema.GroupVersionKind{Group: "authentication.gardener.cloud", Version: "v1alpha1", Kind: "AdminKubeconfigRequest"}

type adminKubeconfigRequest struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Spec            struct {
		ExpirationSeconds *int64 `json:"expirationSeconds"`
	} `json:"spec"`
	Status struct {
		Kubeconfig          []byte      `json:"kubeconfig"`
		ExpirationTimestamp metav1.Time `json:"expirationTimestamp"`
	} `json:"status"`
}

// answerAdminKubeconfig puts the answer to an authorized request into reply.
func (g *Garden) answerAdminKubeconfig(r *http.Request, reply *http.Response) error {
	var request adminKubeconfigRequest
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return apierrors.NewBadRequest("the body must be an AdminKubeconfigRequest in JSON: " + err.Error())
	}
	wantVersion := requestKind.GroupVersion().String()
	if cmp.Or(request.Kind, requestKind.Kind) != requestKind.Kind || cmp.Or(request.APIVersion, wantVersion) != wantVersion {
		return apierrors.NewBadRequest(fmt.Sprintf("the body is a %s, not a %s", request.GroupVersionKind(), requestKind))
	}
	request.SetGroupVersionKind(requestKind)
	shoot := types.NamespacedName{Namespace: r.PathValue("namespace"), Name: r.PathValue("name")}
	if err := g.issue(r.Context(), shoot, &request); err != nil {
		return err
	}
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	_ = reply.Body.Close()
	reply.StatusCode, reply.Body = http.StatusCreated, io.NopCloser(bytes.NewReader(body))
	reply.Header = http.Header{"Content-Type": {"application/json"}}
	return nil
}

func (g *Garden) issue(ctx context.Context, key types.NamespacedName, request *adminKubeconfigRequest) error {
	invalid := func(err *field.Error) error {
		return apierrors.NewInvalid(requestKind.GroupKind(), key.Name, field.ErrorList{err})
	}
	seconds := min(*cmp.Or(request.Spec.ExpirationSeconds, new(int64(defaultExpirationSeconds))), maxExpirationSeconds)
	if seconds < minExpirationSeconds {
		return invalid(field.Invalid(field.NewPath("spec", "expirationSeconds"), seconds, "must be at least 600"))
	}
	shoot, err := g.readShoot(ctx, key)
	if err != nil {
		return err
	}
	addresses := slices.DeleteFunc(shoot.Status.AdvertisedAddresses, func(a Address) bool {
		return !slices.Contains([]string{"external", "internal", "unmanaged"}, a.Name)
	})
	if len(addresses) == 0 {
		return invalid(field.Required(field.NewPath("status", "advertisedAddresses"), "the Shoot has no API server address"))
	}
	ca, err := g.core.CoreV1().ConfigMaps(key.Namespace).Get(ctx, key.Name+caSuffix, metav1.GetOptions{})
	if err != nil {
		return apierrors.NewInternalError(err)
	}
	bundle := ca.Data[caKey]
	if bundle == "" {
		return fmt.Errorf("ConfigMap %s has no %s", ca.Name, caKey)
	}
	expires := time.Now().Add(time.Duration(seconds) * time.Second)
	cert, certKey, err := g.signerFor(bundle).ClientCertificate(AdminKubeconfigUser, []string{"system:masters"}, expires)
	if err != nil {
		return err
	}

	user := key.Namespace + "--" + key.Name
	config := clientcmdapi.NewConfig()
	config.AuthInfos[user] = &clientcmdapi.AuthInfo{ClientCertificateData: cert, ClientKeyData: certKey}
	for _, address := range addresses {
		name := user + "-" + address.Name
		config.Clusters[name] = &clientcmdapi.Cluster{Server: address.URL, CertificateAuthorityData: []byte(bundle)}
		config.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: user}
		config.CurrentContext = cmp.Or(config.CurrentContext, name)
	}
	request.Spec.ExpirationSeconds, request.Status.ExpirationTimestamp = &seconds, metav1.NewTime(expires)
	if request.Status.Kubeconfig, err = clientcmd.Write(*config); err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.issued[key]++
	return nil
}
