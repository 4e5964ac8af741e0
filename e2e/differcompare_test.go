package e2e

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// pair is what came of a scenario on both sides.
type pair struct {
	scenario
	real, twin report.Report
}

// aspects are what is compared besides the outcome. Each is a set, since names and counts differ by chance.
var aspects = []struct {
	name string
	of   func(report.Moment) string
}{
	{"statuses", func(m report.Moment) string {
		if m.Reason != statusesReason {
			return ""
		}
		return m.Message
	}},
	{"events", func(m report.Moment) string {
		if m.Reason == statusesReason {
			return ""
		}
		return m.Object.Kind + " " + m.Reason
	}},
}

func (p pair) setOf(r report.Report, of func(report.Moment) string) sets.Set[string] {
	all := sets.New[string]()
	for _, m := range r.Timeline {
		if !m.Object.Is(kube.KindNode) || m.Object.Name == p.node { // the events of all nodes are in one namespace
			all.Insert(of(m))
		}
	}
	return all.Delete("")
}

// turningPoint is the time of the first finding, or else of the last change in readiness.
func turningPoint(r report.Report) (at time.Duration) {
	if len(r.Findings) > 0 {
		return time.Duration(r.Findings[0].At)
	}
	for _, m := range r.Timeline {
		if m.Reason == "Ready" {
			at = time.Duration(m.At)
		}
	}
	return at
}

// compare prints every difference and the figures of agreement. An outcome that is not the wanted one is an error.
func compare(out io.Writer, pairs []pair) (err error) {
	agreeing := map[string]int{}
	var gaps []time.Duration
	for _, p := range pairs {
		fmt.Fprintf(out, "%s: real %s at %s, twin %s at %s\n", p.Name,
			outcomeOf(p.real), report.Duration(turningPoint(p.real)),
			outcomeOf(p.twin), report.Duration(turningPoint(p.twin)))
		if outcomeOf(p.real) != p.Want || outcomeOf(p.twin) != p.Want {
			wrong := fmt.Errorf("%s: want %s\nreal:\n%stwin:\n%s", p.Name, p.Want, digest(p.real), digest(p.twin))
			err = errors.Join(err, wrong)
		}
		same := map[string]bool{
			"verdict":  p.real.Verdict == p.twin.Verdict,
			"findings": outcomeOf(p.real) == outcomeOf(p.twin),
		}
		for _, aspect := range aspects {
			inReal, inTwin := p.setOf(p.real, aspect.of), p.setOf(p.twin, aspect.of)
			same[aspect.name] = inReal.Equal(inTwin)
			if !same[aspect.name] {
				fmt.Fprintf(out, "  %s only real %q, only twin %q\n",
					aspect.name, sets.List(inReal.Difference(inTwin)), sets.List(inTwin.Difference(inReal)))
			}
		}
		for name, agrees := range same {
			if agrees {
				agreeing[name]++
			}
		}
		gaps = append(gaps, (turningPoint(p.real) - turningPoint(p.twin)).Abs().Round(time.Second/10))
	}
	slices.Sort(gaps)
	fmt.Fprintf(out, "Of %d scenarios, these agree: %v. Timing is off by %s in the median, and by %s at most.\n",
		len(pairs), agreeing, gaps[len(gaps)/2], gaps[len(gaps)-1])
	return err
}
