package sandbox

import (
	"context"
	"os"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const controllerManagerUser = "system:kube-controller-manager"

// StartControllerManager adds kube-controller-manager to a control plane that started without it, as
// Options describes. Only the first call counts. The garbage collector looks for new kinds every
// 30 seconds, so a caller who needs it for custom resources at once installs their CRDs first.
func (cp *ControlPlane) StartControllerManager(ctx context.Context, workloads bool) error {
	cp.managerOnce.Do(func() { cp.managerErr = cp.startControllerManager(ctx, workloads) })
	return cp.managerErr
}

func (cp *ControlPlane) startControllerManager(ctx context.Context, workloads bool) error {
	program, err := Program(ctx, "kube-controller-manager")
	if err != nil {
		return err
	}
	_, kubeconfig, err := cp.User(controllerManagerUser, "system:masters")
	if err != nil {
		return err
	}
	kubeconfigPath := cp.path("kube-controller-manager.kubeconfig")
	if err := os.WriteFile(kubeconfigPath, kubeconfig, 0o600); err != nil {
		return err
	}
	controllers := []string{
		"garbagecollector", "namespace", "serviceaccount", "serviceaccount-token", "root-ca-cert-publisher",
		"clusterrole-aggregation", "pvc-protection", "pv-protection",
	}
	if workloads {
		controllers = append(controllers,
			"deployment", "replicaset", "replicationcontroller", "statefulset", "daemonset", "job", "cronjob",
			"endpoint", "endpointslice", "endpointslicemirroring", "disruption", "resourcequota",
			"persistentvolume-binder")
	}
	manager, err := startServer(program, []string{
		"--kubeconfig=" + kubeconfigPath,
		"--controllers=" + strings.Join(controllers, ","),
		"--service-account-private-key-file=" + cp.path("token.key"),
		"--root-ca-file=" + cp.path("ca.crt"),
		"--flex-volume-plugin-dir=" + cp.path("volume-plugins"),
		"--leader-elect=false",
		"--secure-port=0",
		"--kube-api-qps=1000",
		"--kube-api-burst=1000",
	}, cp.path("kube-controller-manager.log"))
	if err != nil {
		return err
	}
	cp.onStop(manager.Kill)
	return manager.WaitUntil(ctx, func(ctx context.Context) error {
		_, err := cp.Client.CoreV1().ServiceAccounts("default").Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}
