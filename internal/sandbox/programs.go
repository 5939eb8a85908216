package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// KubernetesVersion is the version that the sandbox installs.
const KubernetesVersion = "1.34.3"

// condaEnvironment is a set of conda-forge packages that are installed together.
type condaEnvironment struct {
	name     string
	packages []string
	programs []string
}

var condaEnvironments = []condaEnvironment{
	{
		"kubernetes-" + KubernetesVersion,
		[]string{"kubernetes-server=" + KubernetesVersion, "kubernetes-client=" + KubernetesVersion, "etcd"},
		[]string{"etcd", "kube-apiserver", "kube-controller-manager", "kubectl"},
	},
	{"helm-4", []string{"kubernetes-helm=4"}, []string{"helm"}},
	{"kustomize-5", []string{"kustomize=5"}, []string{"kustomize"}},
	{"opentofu-1", []string{"opentofu=1"}, []string{"tofu"}},
}

// Program returns the path of a program, installing it into the user's cache if need be.
//
// etcd and kube-apiserver come from KUBEBUILDER_ASSETS, else from conda-forge, else from envtest's
// download. The others come from KUBEBUILDER_ASSETS, else from PATH, else from conda-forge;
// envtest's download also has kubectl.
func Program(ctx context.Context, name string) (string, error) {
	essential := name == "etcd" || name == "kube-apiserver"
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
		path, err := programIn(assets, name)
		if err == nil {
			return path, nil
		}
		if essential {
			return "", fmt.Errorf("KUBEBUILDER_ASSETS has no %s; correct or unset it: %w", name, err)
		}
	}
	if path, err := exec.LookPath(name); err == nil && !essential {
		return path, nil
	}
	path, err := fromConda(ctx, name)
	if errors.Is(err, errNoMicromamba) && (essential || name == "kubectl") {
		path, err = fromEnvtest(ctx, name)
	}
	if err != nil {
		return "", fmt.Errorf("find %s (put micromamba on PATH, or set KUBEBUILDER_ASSETS to a folder that has it): %w", name, err)
	}
	return path, nil
}

func programIn(dir, name string) (string, error) {
	path, err := filepath.Abs(filepath.Join(dir, name))
	if err != nil {
		return "", err
	}
	return exec.LookPath(path)
}

var errNoMicromamba = errors.New("micromamba is not on PATH")

func fromConda(ctx context.Context, name string) (string, error) {
	i := slices.IndexFunc(condaEnvironments, func(e condaEnvironment) bool { return slices.Contains(e.programs, name) })
	if i < 0 {
		return "", errors.New("it is not on PATH, and the sandbox knows no package for it")
	}
	env := condaEnvironments[i]
	dir, err := installOnce(ctx, env.name, func(dir string) error {
		micromamba, err := exec.LookPath("micromamba")
		if err != nil {
			return errNoMicromamba
		}
		fmt.Fprintf(os.Stderr, "Installing %s from conda-forge into %s\n", env.name, dir)
		args := []string{"create", "--yes", "--quiet", "--prefix", dir, "--override-channels", "--channel", "conda-forge"}
		if out, err := exec.CommandContext(ctx, micromamba, append(args, env.packages...)...).CombinedOutput(); err != nil {
			return fmt.Errorf("micromamba: %w\n%s", err, out)
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	return programIn(filepath.Join(dir, "bin"), name)
}

func fromEnvtest(ctx context.Context, name string) (string, error) {
	// envtest publishes only some patch releases, so it is asked for the minor version.
	const minor = "1.34"
	dir, err := installOnce(ctx, "envtest-"+minor, func(dir string) error {
		fmt.Fprintf(os.Stderr, "Downloading envtest's Kubernetes %s into %s\n", minor, dir)
		// envtest downloads only as part of a start.
		env := &envtest.Environment{
			UseExistingCluster:          new(false),
			DownloadBinaryAssets:        true,
			DownloadBinaryAssetsVersion: minor,
			BinaryAssetsDirectory:       dir,
			ControlPlaneStartTimeout:    startTimeout,
		}
		if _, err := env.Start(); err != nil {
			return err
		}
		if err := env.Stop(); err != nil {
			return err
		}
		return os.Rename(filepath.Dir(env.ControlPlane.Etcd.Path), filepath.Join(dir, "bin"))
	})
	if err != nil {
		return "", err
	}
	return programIn(filepath.Join(dir, "bin"), name)
}

// installOnce fills a folder of the cache unless some process has done so. A folder without the
// marker is the remains of an interrupted installation.
func installOnce(ctx context.Context, name string, install func(dir string) error) (string, error) {
	root, err := cacheDir(runtime.GOOS + "-" + runtime.GOARCH)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, name)
	marker := filepath.Join(dir, ".complete")
	if _, err := os.Stat(marker); err == nil {
		return dir, nil
	}
	// One lock for all folders, since micromamba's package cache is shared too.
	lock := flock.New(filepath.Join(root, "install.lock"))
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return "", err
	}
	defer func() { _ = lock.Unlock() }()
	if _, err := os.Stat(marker); err == nil {
		return dir, nil
	}
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	if err := install(dir); err != nil {
		return "", err
	}
	return dir, os.WriteFile(marker, nil, 0o600)
}
