package server

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubedry/kubedry/internal/twin"
)

// onClock calls run on the twin's clock. run must never return.
//
// The virtual clock is a testing/synctest bubble: time jumps to the next timer whenever every goroutine in the bubble
// is waiting. The only way into a bubble is a test, so this runs one.
func onClock(config twin.Config, run func()) {
	if config.RealTime {
		run()
		return
	}
	inBubble := func(t *testing.T) {
		synctest.Test(t, func(*testing.T) {
			time.Sleep(time.Until(config.Start)) // a bubble begins in the year 2000
			run()
		})
	}
	matchAll := func(string, string) (bool, error) { return true, nil }
	testing.Main(matchAll, []testing.InternalTest{{Name: "twin", F: inBubble}}, nil, nil)
}
