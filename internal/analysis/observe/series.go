package observe

import "time"

// Point is a value and when it took effect.
type Point struct {
	At    time.Time
	Value int
}

// Series is a count over time, oldest first. It is zero before its first point.
type Series []Point

// shortestDip is the shortest dip that counts. One write often reaches a watcher as
// several events, and the states between them never held.
const shortestDip = 50 * time.Millisecond

func (s Series) with(at time.Time, value int) Series {
	if len(s) > 0 && s[len(s)-1].Value == value {
		return s
	}
	return append(s, Point{at, value})
}

// Last returns the present value.
func (s Series) Last() int {
	if len(s) == 0 {
		return 0
	}
	return s[len(s)-1].Value
}

// Lowest returns the least value that lasted.
func (s Series) Lowest() int {
	lowest := s.Last()
	for i := range len(s) - 1 {
		if s[i+1].At.Sub(s[i].At) >= shortestDip || i == 0 {
			lowest = min(lowest, s[i].Value)
		}
	}
	return lowest
}

// Dip is the time that a series spent below some level.
type Dip struct {
	From  time.Time
	Total time.Duration
	// Ongoing is set if the series ended there.
	Ongoing bool
}

// Below returns the time that s spent under level until end, if it did.
func (s Series) Below(level int, end time.Time) (Dip, bool) {
	var dip Dip
	for i, p := range s {
		last := i == len(s)-1
		until := end
		if !last {
			until = s[i+1].At
		}
		if p.Value >= level || !last && until.Sub(p.At) < shortestDip {
			continue
		}
		if dip.From.IsZero() {
			dip.From = p.At
		}
		dip.Total += until.Sub(p.At)
		dip.Ongoing = last
	}
	return dip, !dip.From.IsZero()
}

// Reversals counts how often s turned from rising to falling or back.
func (s Series) Reversals() int {
	n := 0
	for i := 2; i < len(s); i++ {
		if s[i].Value > s[i-1].Value != (s[i-1].Value > s[i-2].Value) {
			n++
		}
	}
	return n
}
