package server

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubedry/kubedry/internal/twin"
)

// onClock calls run, which must end the process, on the twin's clock.
//
// The virtual clock is a testing/synctest bubble: time jumps to the next timer
// whenever every goroutine in it is waiting. The only way into one is a test.
func onClock(config twin.Config, run func()) {
	if config.RealTime {
		run()
		return
	}
	testing.Main(func(string, string) (bool, error) { return true, nil }, []testing.InternalTest{{
		Name: "twin",
		F: func(t *testing.T) {
			synctest.Test(t, func(*testing.T) {
				time.Sleep(time.Until(config.Start)) // a bubble begins in the year 2000
				run()
			})
		},
	}}, nil, nil)
}
