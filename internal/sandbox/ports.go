package sandbox

import (
	"errors"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"github.com/gofrs/flock"
)

const (
	loopback = "127.0.0.1"
	// The range is below the kernel's ephemeral ports, so that no outgoing connection or ":0"
	// listener takes a port between our choice and the child's bind.
	firstPort = 21000
	portCount = 2000
)

func loopbackAddress(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

// reservePort picks a free port. A file lock keeps other sandboxes off it until release.
func reservePort() (port int, release func() error, err error) {
	dir, err := cacheDir("ports")
	if err != nil {
		return 0, nil, err
	}
	offset := rand.IntN(portCount)
	for i := range portCount {
		port := firstPort + (offset+i)%portCount
		lock := flock.New(filepath.Join(dir, strconv.Itoa(port)))
		locked, err := lock.TryLock()
		if err != nil {
			return 0, nil, err
		}
		if !locked {
			continue
		}
		if portIsFree(port) {
			return port, lock.Unlock, nil
		}
		if err := lock.Unlock(); err != nil {
			return 0, nil, err
		}
	}
	return 0, nil, errors.New("no free port on " + loopback)
}

func portIsFree(port int) bool {
	listener, err := net.Listen("tcp", loopbackAddress(port))
	return err == nil && listener.Close() == nil
}

func cacheDir(name string) (string, error) {
	base, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(base, "graft", name)
	return dir, os.MkdirAll(dir, 0o700)
}
