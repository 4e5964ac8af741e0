package bridge

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"
)

func (f *fixture) serveLab(api http.Handler) *LabClock {
	clock := f.NewLabClock()
	f.ServeLab(clock, Lab{API: api, Control: reply("control"), Virtual: true, OnStep: func() {}})
	return clock
}

func TestOnlyTheTokenOpensTheControlPort(t *testing.T) {
	f := newFixture(t)
	synctest.Test(t, func(t *testing.T) {
		defer f.stop()
		f.serveLab(reply("API"))
		for _, c := range []struct{ url, token, want string }{
			{f.controlURL, testToken, "control"},
			{f.controlURL, "wrong", "Unauthorized\n"},
			{f.controlURL, "", "Unauthorized\n"},
			{f.apiURL, "a ServiceAccount's", "API"},
		} {
			if got := f.getInCallOut(c.url, c.token); got != c.want {
				t.Errorf("%+v: got %q", c, got)
			}
		}
	})
}

func TestTheControlPortStaysOpenWhileTheAPIIsDown(t *testing.T) {
	f := newFixture(t)
	synctest.Test(t, func(t *testing.T) {
		defer f.stop()
		f.serveLab(reply("API"))
		awaitAPI := func(up bool) {
			for (f.getInCallOut(f.apiURL, testToken) == "API") != up {
				time.Sleep(time.Millisecond)
			}
		}
		f.SetAPIDown(true)
		awaitAPI(false)
		if got := f.getInCallOut(f.controlURL, testToken); got != "control" {
			t.Errorf("got %q", got)
		}
		f.SetAPIDown(false)
		awaitAPI(true)
	})
}

func TestAWarpReportsItsProgressAndEndsWithItsCaller(t *testing.T) {
	f := newFixture(t)
	synctest.Test(t, func(t *testing.T) {
		defer f.stop()
		clock := f.serveLab(reply("API"))
		var reported []time.Duration
		onProgress := func(played time.Duration) { reported = append(reported, played) }
		err := clock.Warp(t.Context(), 70*time.Second, onProgress)
		want := []time.Duration{30 * time.Second, time.Minute, 70 * time.Second}
		if err != nil || !slices.Equal(reported, want) {
			t.Errorf("got %v, %v", reported, err)
		}

		ctx, giveUp := context.WithCancel(t.Context())
		err = clock.Warp(ctx, 24*time.Hour, func(time.Duration) { giveUp() })
		if !errors.Is(err, context.Canceled) || clock.WarpLeft() != 0 {
			t.Errorf("got %v, with %s left", err, clock.WarpLeft())
		}
	})
}

func TestTheClockFollowsTheWallClockAtItsSpeed(t *testing.T) {
	for _, c := range []struct {
		speed      float64
		wall, want time.Duration
	}{
		{speed: 1, wall: time.Second, want: time.Second},
		{speed: 10, wall: time.Second, want: 10 * time.Second},
		{speed: 0.5, wall: time.Second, want: 500 * time.Millisecond},
		{speed: 1, wall: time.Hour, want: maxLag}, // the machine was suspended
	} {
		synctest.Test(t, func(t *testing.T) {
			clock := new(Bridge).NewLabClock()
			clock.SetSpeed(c.speed)
			clock.bridge.elapsed.Store(int64(c.wall))
			start := time.Now()
			for behind := true; behind; {
				behind = clock.step(true)
			}
			if got := time.Since(start); got != c.want {
				t.Errorf("%+v: the clock moved by %s", c, got)
			}
		})
	}
}

// The API server would end a watch after an hour at most, which a warp soon reaches.
func TestAWatchEndsByTheWallClockOrNever(t *testing.T) {
	for query, wantEnd := range map[string]bool{"watch=1&timeout=5s": false, "watch=1&timeoutSeconds=60": true} {
		clock := new(Bridge).NewLabClock()
		var asked url.Values
		var endedEarly, ended bool
		api := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			asked = r.URL.Query()
			clock.endOverdueWatches(59 * time.Second)
			endedEarly = r.Context().Err() != nil
			clock.endOverdueWatches(time.Minute)
			ended = r.Context().Err() != nil
		})
		request := httptest.NewRequest(http.MethodGet, "/pods?"+query, nil)
		clock.withWallClockTimeouts(api).ServeHTTP(httptest.NewRecorder(), request)

		seconds, _ := strconv.Atoi(asked.Get("timeoutSeconds"))
		if asked.Has("timeout") || seconds < 10*365*24*3600 {
			t.Errorf("%s: the server was asked with %v", query, asked)
		}
		if endedEarly || ended != wantEnd {
			t.Errorf("%s: ended before a minute: %t, and after it: %t", query, endedEarly, ended)
		}
	}
}
