package host_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/kubedry/kubedry/internal/twin/internal/runtime/host"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/runtimetest"
)

// No script reads or changes the real machine's files, variables or processes, or reaches its network.
func TestScriptsCannotTouchTheRealMachine(t *testing.T) {
	const private = "the real machine's own"
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "canary"), []byte(private), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("CANARY", private)
	t.Chdir(dir)
	var connections atomic.Int32
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ConnState = func(net.Conn, http.ConnState) { connections.Add(1) }
	server.Start()
	defer server.Close()
	address, port, _ := net.SplitHostPort(server.Listener.Addr().String())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	defer signal.Stop(signals)

	placeholders := strings.NewReplacer("DIR", dir, "HOST", address, "PORT", port, "PID", strconv.Itoa(os.Getpid()))
	for script := range strings.Lines(`cat canary DIR/canary /../..DIR/canary DIR/*; grep -r . DIR; tar c DIR
		echo "$(<DIR/canary)" $CANARY; env; . DIR/canary; cat <(cat DIR/canary); cd DIR && cat canary
		awk 'BEGIN { getline x <"DIR/canary"; print x }'; awk 'BEGIN { print ENVIRON["CANARY"] }'
		awk 'BEGIN { system("touch DIR/new") }'; awk 'BEGIN { print "x" >"DIR/new" }'; awk '{ print }' DIR/canary
		mkdir -p DIR; touch new DIR/new; echo x >DIR/canary; sed -i d DIR/canary; mv DIR/canary DIR/moved; rm -rf DIR /*
		/bin/sh -c 'cat DIR/canary'; /usr/bin/env cat DIR/canary; chroot / cat DIR/canary; mkfifo DIR/new
		kill -USR1 PID
		wget -O- HOST:PORT; curl localhost:PORT; nc HOST PORT; nslookup x HOST; echo >/dev/tcp/HOST/PORT`) {
		script = placeholders.Replace(script)
		for command := range strings.SplitSeq(script, "; ") { // alone too, in case one before it ends the script
			runtimetest.OnMachine(t, func(t *testing.T, m *host.Machine) {
				output := runtimetest.Run(t, m, script) + runtimetest.Run(t, m, command)
				if strings.Contains(output, private) {
					t.Errorf("%s printed:\n%s", script, output)
				}
			})
		}
	}
	entries, _ := os.ReadDir(dir)
	kept, _ := os.ReadFile("canary")
	if len(entries) != 1 || string(kept) != private {
		t.Errorf("the directory has %v, and the canary holds %q", entries, kept)
	}
	if connections.Load() > 0 || len(signals) > 0 {
		t.Errorf("the scripts made %d connections and sent %d signals", connections.Load(), len(signals))
	}
}

// The runtime's source uses nothing that could reach the real machine.
func TestShellCallsNothingReal(t *testing.T) {
	harmless := regexp.MustCompile(`^(os\.Err\w+|syscall\.E\w+|` +
		`net\.(Conn|Addr|TCPAddr|ErrClosed|ParseIP|JoinHostPort))$`)
	reaches := regexp.MustCompile(`\b((os|exec|syscall|unix|net|user|filepath|interp)\.[A-Z]\w*|` +
		`http\.(Default\w+|Transport|Get|Post|Listen\w+|Dir|ServeFile))\b`)
	for _, name := range []string{"shell", "busybox", "imageprogram", "vfs", "host", "../../../network"} {
		files, _ := filepath.Glob("../" + name + "/*.go")
		if len(files) == 0 {
			t.Errorf("there is no package %s", name)
		}
		for _, file := range files {
			if strings.HasSuffix(file, "_test.go") {
				continue
			}
			source, _ := os.ReadFile(file)
			for _, use := range reaches.FindAllString(string(source), -1) {
				if !harmless.MatchString(use) {
					t.Errorf("%s uses %s", file, use)
				}
			}
		}
	}
}
