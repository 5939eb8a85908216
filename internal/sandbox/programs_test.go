package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestConcurrentInstallsRunOnceAndClearAFailedOne(t *testing.T) {
	for _, variable := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(variable, t.TempDir())
	}
	broken := errors.New("connection lost")
	_, err := installOnce(t.Context(), "tool", func(dir string) error {
		return errors.Join(broken, os.MkdirAll(filepath.Join(dir, "half"), 0o700))
	})
	if !errors.Is(err, broken) {
		t.Fatalf("the failed install gave %v", err)
	}

	var installs atomic.Int32
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			dir, err := installOnce(t.Context(), "tool", func(dir string) error {
				installs.Add(1)
				time.Sleep(20 * time.Millisecond)
				return errors.Join(os.Mkdir(dir, 0o700), os.Mkdir(filepath.Join(dir, "bin"), 0o700))
			})
			if _, statErr := os.Stat(filepath.Join(dir, "bin")); err != nil || statErr != nil {
				t.Error(err, statErr)
			}
		})
	}
	callers.Wait()
	if installs.Load() != 1 {
		t.Errorf("%d installs, want 1", installs.Load())
	}
}
