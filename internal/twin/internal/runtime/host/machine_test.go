package host

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	"k8s.io/client-go/informers"

	"github.com/kubedry/kubedry/internal/twin/internal/network"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/busybox"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/shell"
)

// onMachine runs test on a virtual clock, with a machine whose network has nothing else on it.
func onMachine(t *testing.T, test func(*testing.T, *Machine)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		fabric := network.NewFabric(informers.NewSharedInformerFactory(nil, 0), network.Server{}, false)
		test(t, New(t.Context(), Options{Name: "box", IPs: []string{"192.0.2.10"}, Fabric: fabric, Resources: func() busybox.Resources {
			return busybox.Resources{Cores: 2, Memory: 1 << 30, Disk: 1 << 30}
		}}))
	})
}

func (m *Machine) startScript(t *testing.T, script string) (*shell.Process, *Log) {
	output := &Log{}
	return m.System.Start(t.Context(), shell.Job{
		Args: []string{"sh", "-c", script}, Env: DefaultEnv(m.Name), Stdio: shell.Stdio{Out: output, Err: output}, Init: true,
	}), output
}

// runScript returns what a script prints, and its exit status unless that is 0.
func (m *Machine) runScript(t *testing.T, script string) string {
	p, output := m.startScript(t, script)
	if status, _ := p.Wait(); status != 0 {
		fmt.Fprintf(output, "status %d\n", status)
	}
	output.Close()
	return output.Text(-1)
}

// Each case in testdata is a script, a line "=>", and what runScript gives for it.
func TestScripts(t *testing.T) {
	archive, err := txtar.ParseFile("testdata/scripts.txtar")
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range archive.Files {
		script, want, _ := strings.Cut(string(file.Data), "=>\n")
		t.Run(file.Name, func(t *testing.T) {
			onMachine(t, func(t *testing.T, m *Machine) {
				if got := m.runScript(t, script); got != want {
					t.Errorf("got:\n%s\nwant:\n%s", got, want)
				}
			})
		})
	}
}

func TestBusyAndForeseen(t *testing.T) {
	for _, c := range []struct {
		script   string
		cores    int64
		foreseen bool
	}{
		{"while :; do :; done", 1, false},
		{"while true; do i=$((i+1)); done", 1, false},
		{"yes >/dev/null & md5sum /dev/zero", 2, false},
		{"dd if=/dev/zero of=/dev/null", 1, false},
		{"stress --cpu 3", 3, false},
		{"while true; do date; sleep 7; done", 0, false},
		{"until [ -f /tmp/go ]; do sleep 7; done", 0, false},
		{"tail -f /dev/null", 0, false},
		{"sleep infinity", 0, false},
		{"sleep 1h", 0, true},
		{"for i in 1 1 1 1 1 1 1 1 1 1 1; do sleep 7; done", 0, true},
		{"while true; do [ $((i+=1)) = 50 ] && exit; sleep 7; done", 0, true},
		{"end=$(($(date +%s)+600)); while [ $(date +%s) -lt $end ]; do sleep 7; done", 0, true},
	} {
		onMachine(t, func(t *testing.T, m *Machine) {
			m.startScript(t, c.script)
			time.Sleep(time.Minute + time.Millisecond)
			if cores, _ := m.System.Usage(); cores != c.cores || m.System.NextWakeUp().IsZero() == c.foreseen {
				t.Errorf("%s: %d cores, next at %v", c.script, cores, m.System.NextWakeUp())
			}
		})
	}
}

func TestProcessOneGetsOnlyWhatItTraps(t *testing.T) {
	for script, want := range map[string]time.Duration{
		"sleep 100":                                    100 * time.Second,
		"exec sleep 100":                               100 * time.Second,
		"trap 'exit' TERM; sleep 100":                  100 * time.Second,
		"trap 'exit' TERM; sleep 100 & wait":           5 * time.Second,
		"trap 'exit' TERM; while :; do sleep 4; done":  8 * time.Second,
		"trap 'sleep 2; exit' 15; sleep 100 & wait $!": 7 * time.Second,
	} {
		onMachine(t, func(t *testing.T, m *Machine) {
			began := time.Now()
			p, _ := m.startScript(t, script)
			time.Sleep(5 * time.Second)
			p.Signal(shell.SIGTERM)
			if _, _ = p.Wait(); time.Since(began) != want {
				t.Errorf("%s: ended after %s, want %s", script, time.Since(began), want)
			}
		})
	}
}

// Whatever runs away is bounded, and leaves the clock free.
func TestRunaways(t *testing.T) {
	for _, script := range []string{
		"f() { f; }; f", "f() { f | f & }; f", "x=x; while :; do x=$x$x; done", "sort /dev/zero", "x=$(yes)", "echo {1..99999999}",
		"echo 'sh $0' >/tmp/s; sh /tmp/s", "echo '#!/tmp/s' >/tmp/s; chmod +x /tmp/s; /tmp/s", "x='eval $x'; eval $x",
		"awk 'BEGIN { while (1) {} }'", "awk 'BEGIN { if (1) for (;;) x++ }'", "mkdir -p /a/b; cp -r /a /a/b", "yes >/tmp/f; cat /tmp/f >>/tmp/f",
		"yes | tr y n | sed s/n/m/", "trap 'kill -USR1 $$' USR1; kill -USR1 $$",
	} {
		t.Run(script, func(t *testing.T) {
			onMachine(t, func(t *testing.T, m *Machine) {
				m.startScript(t, script)
				time.Sleep(30 * time.Second)
				if n := len(m.System.Processes()); n > 1000 {
					t.Errorf("%d processes", n)
				}
			})
		})
	}
}

func TestTerminal(t *testing.T) {
	onMachine(t, func(t *testing.T, m *Machine) {
		screen := &Log{}
		terminal := shell.NewTerminal(screen)
		p := m.System.Start(t.Context(), shell.Job{Args: []string{"sh"}, Stdio: shell.Stdio{In: terminal, Out: terminal, Err: terminal}})
		for _, keys := range []string{"cd /tmx\x7fp\r", "sleep 1d\r", "\x03", "echo $?\r", "half\x03", "if true\r", "then cat >f; fi\r", "typed\r\x04", "fi\r", "cat f\r", "exit 5\r"} {
			_, _ = terminal.Type([]byte(keys))
			time.Sleep(time.Second)
		}
		status, _ := p.Wait()
		for _, want := range []string{"box:/tmp # sleep 1d\r\n^C\r\n", "\n130\r\n", "> then", "syntax error", "# cat f\r\ntyped\r\n"} {
			if got := screen.Text(-1); !strings.Contains(got, want) || strings.Contains(got, "not found") || status != 5 {
				t.Errorf("status %d, and no %q in:\n%s", status, want, got)
			}
		}
	})
}
