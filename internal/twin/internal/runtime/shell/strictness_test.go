package shell_test

import (
	"errors"
	"testing"

	"github.com/kubedry/kubedry/internal/twin/internal/runtime/host"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/runtimetest"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/shell"
)

func TestStrictnessDecidesWhenAJobIsAbandoned(t *testing.T) {
	for _, c := range []struct {
		script string
		// from is the least strictness that abandons the job, and what is the reason that it gives.
		from shell.Strictness
		what string
	}{
		{"nginx", shell.StrictPrograms, "another program"},
		{"a=(1 2)", shell.StrictPrograms, "an array"},
		{"cat <(echo)", shell.StrictPrograms, "process substitution"},
		{"echo >/dev/tcp/db/5432", shell.StrictPrograms, "/dev/tcp"},
		{"set -o vi", shell.StrictPrograms, "this option of the shell"},
		{"case a in a) : ;& b) : ;; esac", shell.StrictPrograms, "a case that falls through"},
		{"trap : WINCH", shell.StrictPrograms, "a trap on this signal"},
		{"ls --color", shell.StrictPrograms, "this option of ls"},
		{"echo $RANDOM", shell.Strict, "chance"},
		{"echo $SECONDS", shell.Strict, "a variable of bash"},
		{"cat /etc/os-release", shell.Strict, host.ImageFile},
		{"if", shell.Strict, "a script that cannot be parsed here"},
		// A script that so much as names another program is taken to need its image.
		{"echo $RANDOM; false && nginx", shell.StrictPrograms, "chance"},
		{"echo $MODE; false && nginx", shell.StrictPrograms, "a variable that its image may set"},
	} {
		for _, strictness := range []shell.Strictness{shell.Lenient, shell.StrictPrograms, shell.Strict} {
			runtimetest.OnMachine(t, func(t *testing.T, m *host.Machine) {
				want := ""
				if strictness >= c.from {
					want = c.what
				}
				got, _ := errors.AsType[shell.NotSimulatedError](runJob(t, m.System, strictness, c.script))
				if got.What != want {
					t.Errorf("%s at strictness %d: abandoned for %q, want %q", c.script, strictness, got.What, want)
				}
			})
		}
	}
}

// A program's name may come from a Secret, so it is given as a reason only if the job's public text has it.
func TestOnlyAPublicProgramIsNamed(t *testing.T) {
	for program, want := range map[string]string{"nginx": "the program nginx", "$HIDDEN": "another program"} {
		runtimetest.OnMachine(t, func(t *testing.T, m *host.Machine) {
			_, err := m.System.Start(t.Context(), shell.Job{
				Args:       []string{"sh", "-c", program},
				Env:        []string{"HIDDEN=canary"},
				PublicText: "sh -c " + program,
				Strictness: shell.Strict,
			}).Wait()
			if !errors.Is(err, shell.NotSimulatedError{What: want}) {
				t.Errorf("%s: got %v, want %s", program, err, want)
			}
		})
	}
}

func TestAMadeUpVariableMattersOnlyIfItIsUsed(t *testing.T) {
	guess := shell.NotSimulatedError{What: "a Secret's value"}
	for script, want := range map[string]error{": $MODE": nil, ": $TOKEN": guess, "env": guess} {
		runtimetest.OnMachine(t, func(t *testing.T, m *host.Machine) {
			_, err := m.System.Start(t.Context(), shell.Job{
				Args:       []string{"sh", "-c", script},
				Env:        []string{"MODE=fast", "TOKEN=placeholder"},
				StandIns:   map[string]string{"TOKEN": guess.What},
				Strictness: shell.Strict,
			}).Wait()
			if !errors.Is(err, want) {
				t.Errorf("%s: got %v, want %v", script, err, want)
			}
		})
	}
}
