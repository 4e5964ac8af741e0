package busybox_test

import (
	"testing"

	"github.com/kubedry/kubedry/internal/twin/internal/runtime/host"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/runtimetest"
)

func TestTranscripts(t *testing.T) { runtimetest.RunTranscripts(t) }

// The guards against growth must not change what a program does.
func TestGuardedAwk(t *testing.T) {
	for program, want := range map[string]string{
		`{ s = s "," $1 } END { print s }`:                                             ",a,c",
		`END { printf "%.9f %s\n", 3.141592653, 1 " " 2 + 3 }`:                         "3.141592653 1 5",
		`{ n[$1 "x"]++; n[NR] = 1 } END { print n["ax"], 2 in n }`:                     "1 1",
		`NR == 1 { $3 = "z"; OFS = "-"; $1 = $1; print }`:                              "a-10-z",
		`NR == 1 { NF = 1; print }`:                                                    "a",
		`NR == 1 { $2++; $2 += 2; print }`:                                             "a 13",
		`NR == 2 { gsub(/[a-z]/, "<&>"); sub("9", "\\&", $2); print }`:                 "<c> &",
		`END { print split("10:9", p, ":"), (p[1] > p[2]), toupper("a\t/") }`:          "2 1 A\t/",
		`$2 > 9 && $1 ~ /^[a\/]/ { print $1 "!" }`:                                     "a!",
		`NR == 1 {} NR == 2 { if (!x) print -NR " " (NR > 1 ? "y" : "n"); else next }`: "-2 y",
	} {
		runtimetest.OnMachine(t, func(t *testing.T, m *host.Machine) {
			got := runtimetest.Run(t, m, `printf 'a 10\nc 9\n' | awk '`+program+`'`)
			if got != want+"\n" {
				t.Errorf("%s: got %q, want %q", program, got, want)
			}
		})
	}
}
