package shell_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubedry/kubedry/internal/twin/internal/runtime/host"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/runtimetest"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/shell"
)

func TestTranscripts(t *testing.T) { runtimetest.RunTranscripts(t) }

func TestBusyCoresAndNextWakeUp(t *testing.T) {
	for _, c := range []struct {
		script  string
		cores   int64
		wakesUp bool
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
		runtimetest.OnMachine(t, func(t *testing.T, m *host.Machine) {
			runtimetest.Start(t, m, c.script)
			time.Sleep(time.Minute + time.Millisecond)
			cores, _ := m.System.Usage()
			if cores != c.cores || m.System.NextWakeUp().IsZero() == c.wakesUp {
				t.Errorf("%s: %d cores, next at %v", c.script, cores, m.System.NextWakeUp())
			}
		})
	}
}

// A kubelet reads a container's usage at any time. The race detector checks that it sees no process half set up.
func TestUsageWhileProcessesFork(t *testing.T) {
	runtimetest.OnMachine(t, func(t *testing.T, m *host.Machine) {
		const workers = 100
		runtimetest.Start(t, m, fmt.Sprint("stress --cpu ", workers))
		for range 1000 {
			m.System.Usage()
			runtime.Gosched()
		}
		synctest.Wait()
		if cores, _ := m.System.Usage(); cores != workers {
			t.Errorf("%d cores are busy, want %d", cores, workers)
		}
	})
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
		runtimetest.OnMachine(t, func(t *testing.T, m *host.Machine) {
			began := time.Now()
			p, _ := runtimetest.Start(t, m, script)
			time.Sleep(5 * time.Second)
			p.Signal(shell.SIGTERM)
			_, _ = p.Wait()
			if time.Since(began) != want {
				t.Errorf("%s: ended after %s, want %s", script, time.Since(began), want)
			}
		})
	}
}

// A script that runs away is bounded, and does not stop the clock.
func TestRunaways(t *testing.T) {
	skipIfShort(t)
	for _, script := range []string{
		"f() { f; }; f", "f() { f | f & }; f", "x=x; while :; do x=$x$x; done",
		"sort /dev/zero", "x=$(yes)", "echo {1..99999999}",
		"echo 'sh $0' >/tmp/s; sh /tmp/s", "echo '#!/tmp/s' >/tmp/s; chmod +x /tmp/s; /tmp/s", "x='eval $x'; eval $x",
		"awk 'BEGIN { while (1) {} }'", "awk 'BEGIN { if (1) for (;;) x++ }'",
		"mkdir -p /a/b; cp -r /a /a/b", "yes >/tmp/f; cat /tmp/f >>/tmp/f",
		"yes | tr y n | sed s/n/m/", "trap 'kill -USR1 $$' USR1; kill -USR1 $$",
	} {
		t.Run(script, func(t *testing.T) {
			runtimetest.OnMachine(t, func(t *testing.T, m *host.Machine) {
				runtimetest.Start(t, m, script)
				time.Sleep(30 * time.Second)
				if n := len(m.System.Processes()); n > 1000 {
					t.Errorf("%d processes", n)
				}
			})
		})
	}
}

func TestTerminal(t *testing.T) {
	runtimetest.OnMachine(t, func(t *testing.T, m *host.Machine) {
		screen := &host.Log{}
		terminal := shell.NewTerminal(screen)
		stdio := shell.Stdio{In: terminal, Out: terminal, Err: terminal}
		p := m.System.Start(t.Context(), shell.Job{Args: []string{"sh"}, Stdio: stdio})
		for _, keys := range []string{
			"cd /tmx\x7fp\r", "sleep 1d\r", "\x03", "echo $?\r", "half\x03",
			"if true\r", "then cat >f; fi\r", "typed\r\x04", "fi\r", "cat f\r", "exit 5\r",
		} {
			_, _ = terminal.Type([]byte(keys))
			time.Sleep(time.Second)
		}
		status, _ := p.Wait()
		got := screen.Text(-1)
		for _, want := range []string{
			"box:/tmp # sleep 1d\r\n^C\r\n", "\n130\r\n", "> then", "syntax error", "# cat f\r\ntyped\r\n",
		} {
			if !strings.Contains(got, want) || strings.Contains(got, "not found") || status != 5 {
				t.Errorf("status %d, and no %q in:\n%s", status, want, got)
			}
		}
	})
}
