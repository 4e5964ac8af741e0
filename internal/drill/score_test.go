package drill

import (
	"testing"
	"time"
)

func TestScore(t *testing.T) {
	one, two := []string{"a"}, []string{"a", "b"}
	for name, c := range map[string]struct {
		faults, causes []string
		took           time.Duration
		hints, harms   int
		want           int
	}{
		"in time":             {one, one, 5 * time.Minute, 0, 0, 100},
		"in twice the time":   {one, one, 10 * time.Minute, 0, 0, 90},
		"very late":           {one, one, time.Hour, 0, 0, 80},
		"two get twice":       {two, two, 10 * time.Minute, 0, 0, 100},
		"one cause of two":    {two, one, 0, 0, 0, 85},
		"one cause twice":     {one, []string{"a", "a"}, 0, 0, 0, 100},
		"naming all there is": {one, two, 0, 0, 0, 70},
		"hints and harm":      {one, one, 0, 2, 1, 75},
		"never below zero":    {one, nil, 0, 0, 9, 0},
	} {
		if got := score(c.faults, c.causes, c.took, c.hints, c.harms); got.Total != c.want {
			t.Errorf("%s: got %+v, want %d", name, got, c.want)
		}
	}
}
