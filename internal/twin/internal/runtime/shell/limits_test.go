package shell_test

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/kubedry/kubedry/internal/twin/internal/runtime/host"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/runtimetest"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/shell"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/vfs"
)

// megabyte is a script that puts a megabyte in $x.
const megabyte = `x=a; for i in $(seq 20); do x=$x$x; done; `

// runJob runs a script for at most an hour. It returns why the job was abandoned, or else its status unless that is 0.
func runJob(t *testing.T, system *shell.System, strictness shell.Strictness, script string) error {
	p := system.Start(t.Context(), shell.Job{
		Args:       []string{"sh", "-c", script},
		Stdio:      shell.Stdio{Out: io.Discard, Err: io.Discard},
		Strictness: strictness,
	})
	timer := time.AfterFunc(time.Hour, func() { p.Signal(shell.SIGKILL) })
	defer timer.Stop()
	status, err := p.Wait()
	if err != nil {
		return err
	}
	return shell.StatusError(status)
}

func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("it fills the shell's memory many times over")
	}
}

func TestScriptsThatGrowAreAbandoned(t *testing.T) {
	skipIfShort(t)
	for name, script := range map[string]string{
		"one variable":        `x=x; while :; do x=$x$x; done`,
		"many variables":      megabyte + `while :; do i=$((i+1)); eval "v$i=\${x}$i"; done`,
		"local variables":     megabyte + `f() { local y=$x$x; f; }; f`,
		"arguments":           megabyte + `f() { f "$@" "$@"; }; f $x`,
		"one word":            megabyte + `echo ` + strings.Repeat(`"$x"`, 200),
		"here-document":       megabyte + "cat <<E\n" + strings.Repeat("$x", 200) + "\nE",
		"braces":              `echo {1..16000}` + strings.Repeat("a", 10_000),
		"replacement":         megabyte + `echo ${x//a/$x}`,
		"split words":         `x='a '; for i in $(seq 22); do x=$x$x; done; set -- $x`,
		"evaluated script":    `x=':;'; for i in $(seq 22); do x=$x$x; done; eval "$x"`,
		"functions":           megabyte + `while :; do i=$((i+1)); eval "f$i() { : $x; }"; done`,
		"background jobs":     megabyte + `while :; do x=a$x; { sleep 1d; : ; } & done`,
		"large files":         megabyte + `while :; do i=$((i+1)); echo "$x$x$x$x" >/tmp/$i; done`,
		"sparse files":        `while :; do i=$((i+1)); truncate -s 15M /tmp/$i; echo a >>/tmp/$i; done`,
		"many files":          `mkdir /tmp/d; cd /tmp/d; for i in $(seq 100); do touch $i-{1..1000}; done`,
		"printf":              `printf '` + strings.Repeat("%999999s", 200) + `' a`,
		"sort":                `head -c 4M /dev/zero | tr '\0' '\n' | sort`,
		"sort of many files":  megabyte + `echo $x >/tmp/f; sort ` + strings.Repeat("/tmp/f ", 200),
		"tail":                `head -c 100M /dev/zero | tail`,
		"sed":                 `echo a | sed '` + strings.Repeat("s/.*/&&&&/;", 30) + `'`,
		"sed for each letter": megabyte + `echo $x | sed s/a/` + strings.Repeat("b", 1000) + `/g`,
		"xargs":               megabyte + `echo $x | xargs -I a echo $x`,
		"grep":                `yes | grep -B 99999999 n`,
		"awk concatenation":   `seq 99 | awk '{ s = s s $0 } END { print s }'`,
		"awk in one record":   `awk 'BEGIN { s = "a"; ` + strings.Repeat("s = s s; ", 50) + `}'`,
		"awk array":           `seq 9999 | awk '{ a[NR] = sprintf("%999999s", NR) }'`,
		"awk gsub":            `awk 'BEGIN { s = sprintf("%99999s", ""); gsub(/ /, s, s) }'`,
		"awk fields":          `echo a b | awk '{ ` + strings.Repeat("$1 = $0; $2 = $0; ", 40) + `}'`,
		"awk separator":       `awk 'BEGIN { OFS = sprintf("%99999s", ""); NF = 99999 }'`,
		"awk split":           `seq 99 | awk '{ split(sprintf("%999999s", ""), a, "") }'`,
	} {
		t.Run(name, func(t *testing.T) {
			runtimetest.OnMachine(t, func(t *testing.T, m *host.Machine) {
				err := runJob(t, m.System, shell.StrictPrograms, script)
				if !errors.Is(err, shell.ErrMemoryLimit) {
					t.Errorf("got %v", err)
				}
			})
		})
	}
}

func TestALongLoopIsToldFromOneThatGrows(t *testing.T) {
	tooLong := shell.NotSimulatedError{What: "a long computation"}
	for script, want := range map[string]error{
		`y=$(seq 999); while [ "$y" ]; do eval "v$((i+=1))=\$y"; done`: shell.ErrMemoryLimit,
		`y=$(seq 999); while [ "$y" ]; do eval "v=$((i+=1))\$y"; done`: tooLong,
	} {
		runtimetest.OnMachine(t, func(t *testing.T, m *host.Machine) {
			if err := runJob(t, m.System, shell.Strict, script); !errors.Is(err, want) {
				t.Errorf("%s: got %v", script, err)
			}
		})
	}
}

func TestMemoryIsGivenBack(t *testing.T) {
	skipIfShort(t)
	for _, round := range []string{
		`y=$x$i`, `eval "v$i=\$x"; unset v$i`, `f() { local x=$x$i; }; f`, `y=$x true`, `(:)`,
		`y=$(echo "$x")`, `sh -c : "$x"`,
		`echo "$x" >/tmp/f`, `echo "$x" >/tmp/$i; rm /tmp/$i`, `echo "$x" >/tmp/new; mv /tmp/new /tmp/f`,
	} {
		runtimetest.OnMachine(t, func(t *testing.T, m *host.Machine) {
			script := megabyte + `for i in $(seq 80); do ` + round + `; sleep 3; done`
			if err := runJob(t, m.System, shell.StrictPrograms, script); err != nil {
				t.Errorf("%s: %v", round, err)
			}
		})
	}
}

func TestSystemsShareALimit(t *testing.T) {
	runtimetest.OnMachine(t, func(t *testing.T, m *host.Machine) {
		pool := shell.NewPool()
		run := func(script string) (*vfs.Node, error) {
			root := vfs.NewDir(0o777)
			system := &shell.System{Files: vfs.New(vfs.Mount{Node: root}), Lookup: m.System.Lookup, Pool: pool}
			return root, runJob(t, system, shell.StrictPrograms, script)
		}
		const fiftyMegabytes = `for i in $(seq 5); do truncate -s 10M $i; echo a >>$i; done`
		first, firstErr := run(fiftyMegabytes)
		if _, err := run(fiftyMegabytes); firstErr != nil || err != nil {
			t.Fatal(firstErr, err)
		}
		if _, err := run(fiftyMegabytes); !errors.Is(err, shell.ErrMemoryLimit) {
			t.Errorf("the third got %v", err)
		}
		if _, err := run(`echo $(seq 100) | sort >f`); err != nil {
			t.Errorf("a modest script got %v", err)
		}
		first.Discard()
		if _, err := run(fiftyMegabytes); err != nil {
			t.Errorf("with the first one's files gone, another got %v", err)
		}
	})
}

func TestACommandThatGrowsIsKilled(t *testing.T) {
	runtimetest.OnMachine(t, func(t *testing.T, m *host.Machine) {
		got := runtimetest.Run(t, m, `(x=x; while :; do x=$x$x; done); echo $?`)
		want := "Killed: the simulated shell holds at most " + shell.MemoryLimits + "\n137\n"
		if got != want {
			t.Errorf("got %q", got)
		}
	})
}

func TestDeepNestingIsASyntaxError(t *testing.T) {
	runtimetest.OnMachine(t, func(t *testing.T, m *host.Machine) {
		got := runtimetest.Run(t, m, strings.Repeat("( ", 1_000_000))
		if !strings.Contains(got, "too deeply nested") {
			t.Errorf("got %.200q", got)
		}
	})
}
