package server

import (
	"context"
	"errors"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kubedry/kubedry/internal/twin"
)

// lockHeldAsleep freezes a virtual clock: one goroutine waits for a lock whose holder sleeps.
var lockHeldAsleep = define("freeze", func(_ context.Context, c *cluster, _ logFunc) error {
	c.SetPhase("playing")
	var mu sync.Mutex
	var both sync.WaitGroup
	for range 2 {
		both.Go(func() {
			mu.Lock()
			defer mu.Unlock()
			time.Sleep(time.Second)
		})
	}
	both.Wait()
	return nil
})

var crash = define("crash", func(context.Context, *cluster, logFunc) error {
	go panic("a controller's bug")
	select {}
})

func TestAFreezeOrACrashIsNeverAResult(t *testing.T) {
	t.Parallel()
	tests := []struct{ scenario, inError, inDiagnostic string }{
		{lockHeldAsleep, `clock froze \(it stood still for \S+ while playing\)`, "sync.(*Mutex).Lock"},
		{crash, "crashed", "a controller's bug"},
	}
	for _, test := range tests {
		t.Run(test.scenario, func(t *testing.T) {
			t.Parallel()
			_, err := tryScenario(t, test.scenario, twin.Config{})
			failure, ok := errors.AsType[*twin.InternalError](err)
			want := regexp.MustCompile(`(?s)` + test.inError + `.*--real-time`)
			if !ok || !want.MatchString(err.Error()) {
				t.Fatalf("got %v, want an internal error that matches %s", err, want)
			}
			diagnostic, err := os.ReadFile(failure.File)
			if err != nil || !strings.Contains(string(diagnostic), test.inDiagnostic) {
				t.Errorf("the diagnostic file lacks %q: %v", test.inDiagnostic, err)
			}
		})
	}
}

func TestRealTimeGetsPastAFreeze(t *testing.T) {
	t.Parallel()
	runScenario(t, lockHeldAsleep, twin.Config{RealTime: true})
}
