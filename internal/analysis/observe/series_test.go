package observe

import (
	"testing"
	"time"
)

func TestSeries(t *testing.T) {
	start := time.Unix(1000, 0)
	at := func(ms, value int) Point { return Point{start.Add(time.Duration(ms) * time.Millisecond), value} }
	twoDips := Series{at(0, 2), at(1000, 0), at(3000, 2), at(5000, 0), at(6000, 1)}
	for name, c := range map[string]struct {
		series            Series
		lowest, reversals int
		down              time.Duration
		ongoing           bool
	}{
		"steady":      {Series{at(0, 3)}, 3, 0, 0, false},
		"a blink":     {Series{at(0, 3), at(1000, 0), at(1001, 3)}, 3, 1, 0, false},
		"two dips":    {twoDips, 0, 3, 3 * time.Second, false},
		"never back":  {Series{at(0, 2), at(4000, 0)}, 0, 0, 6 * time.Second, true},
		"never there": {nil, 0, 0, 0, false},
	} {
		dip, dipped := c.series.Below(1, start.Add(10*time.Second))
		dipIsRight := dipped == (c.down > 0) && dip.Total == c.down && dip.Ongoing == c.ongoing
		if !dipIsRight || c.series.Lowest() != c.lowest || c.series.Reversals() != c.reversals {
			t.Errorf("%s: dip %+v, lowest %d, %d reversals", name, dip, c.series.Lowest(), c.series.Reversals())
		}
	}
}
