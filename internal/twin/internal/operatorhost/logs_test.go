package operatorhost

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestErrorsAreFoundInTheUsualFormats(t *testing.T) {
	for raw, want := range map[string]logLine{
		`{"level":"error","msg":"Reconciler error","error":"no Secret"}`: {"Reconciler error: no Secret", true},
		`{"level":"info","msg":"ERROR is a word"}`:                       {"ERROR is a word", false},
		`{"ts":1.5,"msg":"sync failed","err":"bad"}`:                     {"sync failed: bad", true},
		`E1231 14:20:33.000001       1 main.go:12] cannot list`:          {"cannot list", true},
		`I1231 14:20:33.000001       1 main.go:12] no error`:             {"no error", false},
		`ts=2026-12-31T14:20:33Z level=error msg="bad"`:                  {`level=error msg="bad"`, true},
		"2026-12-31T14:20:33Z\tERROR\tsetup\tbad":                        {"ERROR\tsetup\tbad", true},
		"panic: nil map": {"panic: nil map", true},
		`{"level":"error","msg":"the object has been modified"}`: {"the object has been modified", false},
	} {
		if got := parseLogLine(raw); got != want {
			t.Errorf("%s: got %+v, want %+v", raw, got, want)
		}
	}
}

func TestLinesDoNotDependOnHowTheOutputArrives(t *testing.T) {
	text := []byte("starting\n\nError: bad\nflag provided but not defined: -x\nUsage:\n  -a\n  -b\n  -c\n")
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		var o output
		for rest := text; len(rest) > 0; {
			size := 1 + random.IntN(len(rest))
			o.add(rest[:size])
			rest = rest[size:]
		}
		if got := o.lastWords(); len(o.lines) != 7 || !slices.Equal(got, []string{"Error: bad", o.lines[2].text}) {
			t.Fatalf("seed %d: got %q of %+v", seed, got, o.lines)
		}
	}
}
