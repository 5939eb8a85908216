package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/graft-fleet/graft/internal/sandbox"
)

// command is a program that runs to its end in the job's folder.
type command struct {
	program   string
	args, env []string
	stdin     string
}

type outcome struct {
	took   time.Duration
	peak   int
	stdout string
	// own is the processor time of the program itself, to within a sample, and started that of the programs that it ran.
	own, started time.Duration
}

func (b *bench) graft(args ...string) command {
	return command{program: filepath.Join(b.binaries, "graft"), args: args}
}

func (b *bench) tool(name string, args ...string) command {
	return command{program: get(sandbox.Program(b.ctx, name)), args: args}
}

func (b *bench) execute(c command) (o outcome) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(b.ctx, c.program, c.args...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = b.dir, strings.NewReader(c.stdin), &stdout, &stderr
	cmd.Env = append([]string{"HOME=" + b.dir, "PATH=" + os.Getenv("PATH"), "KUBECONFIG=" + b.fleet.Hub.KubeconfigPath}, c.env...)
	started := time.Now()
	must(cmd.Start())
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for sample := time.Tick(20 * time.Millisecond); ; {
		select {
		case <-sample:
			o.peak, o.own = max(o.peak, memoryOf(cmd.Process.Pid).peak), max(o.own, processorTime(cmd.Process.Pid))
		case err := <-ended:
			if err != nil {
				must(fmt.Errorf("%s: %w\n%.2000s\n%.2000s", cmd, err, &stderr, &stdout))
			}
			o.took, o.stdout = time.Since(started), stdout.String()
			o.started = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime() - o.own
			return o
		}
	}
}

// median runs a command that changes nothing a few times.
func (b *bench) median(runs int, c command) outcome {
	outcomes := make([]outcome, runs)
	for i := range outcomes {
		outcomes[i] = b.execute(c)
	}
	slices.SortFunc(outcomes, func(a, b outcome) int { return int(a.took - b.took) })
	return outcomes[runs/2]
}

func (b *bench) timeGraft(args ...string) outcome {
	o := b.median(3, b.graft(args...))
	b.reportOutcome("graft "+strings.Join(args, " "), o)
	return o
}

func (b *bench) reportOutcome(what string, o outcome) {
	if o.took < 100*time.Millisecond {
		b.reportTime(what, o.took)
		return
	}
	b.report(what, "%.2f s, %d MiB, %.2f s of processor time", o.took.Seconds(), o.peak, (o.own + o.started).Seconds())
}

const oneObject = `{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web", "namespace": "acme", "uid": "1"}, "spec": {"ports": [{"port": 80}]}}`

// largeObject is a Deployment with many variables, and with the record of who set them.
func largeObject(variables int) string {
	var env, owned []string
	for i := range variables {
		env = append(env, fmt.Sprintf(`{"name": "V%d", "value": "%d"}`, i, i))
		owned = append(owned, fmt.Sprintf(`"k:{\"name\":\"V%d\"}": {".": {}, "f:name": {}, "f:value": {}}`, i))
	}
	return fmt.Sprintf(`{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "namespace": "acme", "uid": "1",
"managedFields": [{"manager": "kubectl", "operation": "Apply", "apiVersion": "apps/v1", "fieldsType": "FieldsV1",
"fieldsV1": {"f:spec": {"f:template": {"f:spec": {"f:containers": {"k:{\"name\":\"web\"}": {"f:env": {%s}}}}}}}}]},
"spec": {"template": {"spec": {"containers": [{"name": "web", "image": "example.com/web:1", "env": [%s]}]}}}}`, strings.Join(owned, ","), strings.Join(env, ","))
}

// smallCommands times what users call with one object, where start-up is most of the cost.
func smallCommands(b *bench) {
	const runs = 21
	for _, binary := range get(os.ReadDir(b.binaries)) {
		b.reportTime(binary.Name()+" --version", b.median(runs, command{program: filepath.Join(b.binaries, binary.Name()), args: []string{"--version"}}).took)
	}
	plugin := filepath.Join(b.binaries, "graft-crane-plugin")
	b.reportTime("graft-crane-plugin, one object", b.median(runs, command{program: plugin, stdin: oneObject}).took)
	large := largeObject(5 * b.size)
	b.reportTime(fmt.Sprintf("graft-crane-plugin, an object of %d kB", len(large)/1000), b.median(runs, command{program: plugin, stdin: large}).took)
	b.write("one.json", "%s", oneObject)
	b.apply("%s", b.timeGraft("clean", "one.json").stdout)
	b.timeGraft("explain", "one.json")
	b.timeGraft("explain", "service/web", "-n", organization)
	b.timeGraft("diff", "one.json")
	b.timeGraft("fleet", "status", "-A")
	b.smallPlans()
}
