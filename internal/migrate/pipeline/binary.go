package pipeline

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/graft-fleet/graft/internal/manifest"
	"github.com/graft-fleet/graft/internal/migrate/plugin"
)

const (
	pluginTimeout  = time.Minute
	maxPluginBytes = 64 << 20
	// localPlugins is a folder that crane reads unasked, and that many projects have for other ends.
	localPlugins = "plugins"
)

// Plugin is a stage's program, or the built-in plugin.
type Plugin struct {
	plugin.Metadata
	// path is empty for the built-in plugin.
	path string
}

// FindPlugins returns the built-in plugin and those in crane's folders and dir. The first of a name wins.
// log is told of each program that is passed over.
func FindPlugins(ctx context.Context, dir string, skip []string, log func(string)) ([]Plugin, error) {
	plugins := []Plugin{{Metadata: plugin.Describe(plugin.KubernetesName)}}
	for _, root := range []string{localPlugins, dir, "/usr/local/share/crane/plugins", "/usr/share/crane/plugins"} {
		err := filepath.WalkDir(manifest.RealPath(root), func(path string, _ fs.DirEntry, err error) error {
			if err != nil || root == "" {
				return err
			}
			if !executable(path) {
				return nil
			}
			if root == localPlugins && manifest.RealPath(dir) != manifest.RealPath(root) && !looksLikePlugin(path) {
				log(fmt.Sprintf("%s does not look like a plugin, and is not run; if it is one, end its name in Plugin, or pass --plugin-dir %s", path, root))
				return nil
			}
			found, err := describe(ctx, path)
			if err == nil && !slices.ContainsFunc(plugins, func(p Plugin) bool { return p.Name == found.Name }) {
				plugins = append(plugins, found)
			}
			return err
		})
		if _, statErr := os.Stat(root); err != nil && statErr == nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(plugins, func(p Plugin) bool { return slices.Contains(skip, p.Name) }), nil
}

func executable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && (info.Mode()&0o111 != 0 || runtime.GOOS == "windows" && filepath.Ext(path) == ".exe")
}

// looksLikePlugin judges a program without running it: by its name, or by a key that each plugin has to print.
func looksLikePlugin(path string) bool {
	if strings.HasSuffix(strings.TrimSuffix(path, filepath.Ext(path)), "Plugin") {
		return true
	}
	program, _ := readFile(path, 0) // One that cannot be read shows nothing.
	return bytes.Contains(program.data, []byte("requestVersion"))
}

func describe(ctx context.Context, path string) (Plugin, error) {
	p := Plugin{path: path}
	stderr, err := p.call(ctx, map[string]any{}, &p.Metadata)
	switch {
	case err != nil:
		return p, err
	case stderr != "":
		return p, fmt.Errorf("plugin %s wrote to stderr when asked for its metadata: %s", path, excerpt(stderr))
	case p.Name == "" || !slices.Contains(p.RequestVersion, "v1") || !slices.Contains(p.ResponseVersion, "v1"):
		return p, fmt.Errorf("plugin %s needs a name, and v1 among its request and response versions", path)
	}
	return p, nil
}

// bounded stops a plugin that writes too much.
type bounded struct {
	data []byte
	stop context.CancelCauseFunc
}

func (b *bounded) Write(p []byte) (int, error) {
	if len(b.data)+len(p) > maxPluginBytes {
		err := fmt.Errorf("it wrote more than the limit of %d MiB", maxPluginBytes>>20)
		b.stop(err)
		return 0, err
	}
	b.data = append(b.data, p...)
	return len(p), nil
}

// call runs the program once, and returns its stderr.
func (p Plugin) call(ctx context.Context, request, reply any) (string, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, pluginTimeout, fmt.Errorf("it ran longer than the limit of %s", pluginTimeout))
	defer cancel()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	stdout, stderr := &bounded{stop: stop}, &bounded{stop: stop}
	cmd := exec.CommandContext(ctx, p.path)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = bytes.NewReader(body), stdout, stderr, time.Second
	if err := cmd.Run(); context.Cause(ctx) != nil {
		return "", fmt.Errorf("plugin %s: %w", p.path, context.Cause(ctx))
	} else if err != nil {
		return "", fmt.Errorf("plugin %s: %w: %s", p.path, err, excerpt(string(stderr.data)))
	}
	if err := json.Unmarshal(stdout.data, reply); err != nil {
		return "", fmt.Errorf("plugin %s: its reply is not the JSON of the protocol: %w", p.path, err)
	}
	return string(stderr.data), nil
}

func excerpt(text string) string {
	const most = 1000
	return strings.TrimSpace(strings.ToValidUTF8(text[max(0, len(text)-most):], ""))
}

// ask runs the program for one object, and returns its reply and the log lines to pass on.
func (p Plugin) ask(ctx context.Context, o object, options map[string]string, debug bool) (reply plugin.Reply, log []string, err error) {
	request := maps.Clone(o.content)
	if request["extras"] = options; len(options) == 0 {
		request["extras"] = nil
	}
	stderr, err := p.call(ctx, request, &reply)
	for line := range strings.Lines(stderr) {
		if slices.ContainsFunc([]string{"info", "warning", "error"}, func(level string) bool { return strings.Contains(line, "level="+level) }) ||
			debug && strings.Contains(line, "level=debug") {
			log = append(log, p.Name+": "+strings.TrimSpace(line))
		}
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", o.id(), err)
	}
	return reply, log, err
}
