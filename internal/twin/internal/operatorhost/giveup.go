package operatorhost

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/operators"
	"github.com/kubedry/kubedry/internal/textfmt"
	"github.com/kubedry/kubedry/internal/twin/runner"
)

// This file tells the failures that a program would have in the real cluster too from those that it has only here.

// giveUp kills the programs of a workload, and has its pods simulated from now on. The first obstacle stands.
func (h *Host) giveUp(w *workload, obstacle operators.Obstacle) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if w.givenUp.IsZero() {
		w.givenUp = obstacle
	}
	for _, p := range h.programsOf(w) {
		p.cancel()
	}
}

// cannotStart handles a program whose image or sandbox cannot be had. If the user has named it, that is an error.
// Only a lab that is open goes on in any case.
func (h *Host) cannotStart(w *workload, problem string) {
	var isOpenLab bool
	h.locked(func() { isOpenLab = h.Lab && h.changed })
	if !w.request.Picked && !isOpenLab {
		h.Abort(fmt.Errorf("%s cannot be run: %s", operators.Flag(w.ref), problem))
	}
	h.giveUp(w, operators.Obstacle{Reason: "It cannot be run: " + strings.TrimSuffix(problem, ".") + "."})
}

// generousWait is the measure of the limits that only a program in trouble reaches. A short Settings.Wait, which is
// for a quick answer, does not lower it.
func (h *Host) generousWait() time.Duration { return max(h.Settings.Wait, operators.DefaultWait) }

// patienceFor returns how long a new program of a workload may take to start. The caller holds the lock.
func (h *Host) patienceFor(w *workload) time.Duration {
	if w.failsToStart {
		return h.Settings.Wait / 10
	}
	return 2 * h.generousWait()
}

// explainExit returns what a program has evidently ended for want of. That is zero if the exit is the program's own.
// An exit before the change never is: the source's pod did not end, or has nothing to do with the change.
// mayPass is set for such an exit, unless the program has tried to reach what no further start will find.
func (p *Program) explainExit(exit runner.Exit) (obstacle operators.Obstacle, mayPass bool) {
	h := p.host
	h.mu.Lock()
	defer h.mu.Unlock()
	lastWords := p.process.output.lastWords()
	if exit.StartError != "" {
		lastWords = []string{exit.StartError}
	}
	ends := fmt.Sprintf("It exits with %d", exit.Code)
	if exit.InInit {
		ends = fmt.Sprintf("Its init container exits with %d", exit.Code)
	}
	obstacle.Message = strings.Join(lastWords, "\n")
	switch excuse := p.excuse(obstacle.Message); {
	case exit.OverLimit != "":
		obstacle.Reason = fmt.Sprintf("It goes over the sandbox's limit on %s.", exit.OverLimit)
	case excuse != "":
		obstacle.Reason = fmt.Sprintf("%s, %s.", ends, excuse)
	case !h.changed:
		obstacle.Reason = ends + " in the unchanged twin."
	case exit.InInit:
		obstacle.Reason = ends + "."
	default:
		p.workload.lastWords = lastWords
		return operators.Obstacle{}, false
	}
	return obstacle, !h.changed && len(p.process.unanswered) == 0 && exit.OverLimit == "" && exit.StartError == ""
}

// explainSlowStart is explainExit for a program that has failed a probe for all its time to start.
// It may only need more time, unless it has met an error, or is at work and does not listen on the probe's port.
func (p *Program) explainSlowStart(failure string, isRefused bool) operators.Obstacle {
	h, w := p.host, p.workload
	h.mu.Lock()
	defer h.mu.Unlock()
	output := &p.process.output
	obstacle := operators.Obstacle{Message: strings.Join(output.lastWords(), "\n")}
	fails := fmt.Sprintf("It still fails its probe after %s (%s)", p.process.spec.Patience, failure)
	hasMetError := len(w.newRefusals()) > 0 ||
		slices.ContainsFunc(output.lines, func(l logLine) bool { return l.isError })
	switch excuse := p.excuse(obstacle.Message); {
	case excuse != "":
		obstacle.Reason = fmt.Sprintf("%s, %s.", fails, excuse)
	case h.changed && (hasMetError || isRefused && p.process.isUp || h.Lab):
		w.failsToStart = true
		return operators.Obstacle{}
	default:
		obstacle.Reason = fails + ". A longer --operator-wait gives it more time."
	}
	return obstacle
}

var (
	overSandbox = regexp.MustCompile(`(?i)no space left on device|operation not permitted|not implemented|/sys/`)
	portTaken   = regexp.MustCompile(`(?i)address already in use`)
	needsPod    = regexp.MustCompile(`(?i)in-?cluster|/var/run/secrets/|no such file or directory`)
	lostLease   = regexp.MustCompile(`(?i)leader ?election lost|stopped leading|lost leader`)
)

// excuse returns the end of a sentence that says what the twin or the sandbox has kept from a program that has failed.
// It returns "" if there is no sign of that. The caller holds the lock.
func (p *Program) excuse(lastWords string) string {
	w := p.workload
	isLocal := w.request.Program != ""
	newlyMadeUp := kube.Filter(p.launch.MadeUp, func(thing string) bool { return !w.madeUp.Has(thing) })
	switch {
	case len(p.process.unanswered) > 0:
		return fmt.Sprintf("after trying to reach %s, which a twin does not have",
			textfmt.Some(p.process.unanswered, 3))
	case isLocal && operators.TellsOfFailedConnection(lastWords):
		return "after a connection from this machine has failed"
	case isLocal && portTaken.MatchString(lastWords):
		return "since one of its ports is in use on this machine"
	case isLocal && needsPod.MatchString(lastWords):
		return "and may need what only its pod would give it"
	case !isLocal && overSandbox.MatchString(lastWords):
		return "after trying what the sandbox does not allow"
	case lostLease.MatchString(lastWords) && len(w.newRefusals()) == 0:
		return "since the twin was too slow to renew its Lease"
	case len(newlyMadeUp) > 0 && !usageError.MatchString(lastWords) && len(w.newRefusals()) == 0:
		return fmt.Sprintf("and the twin does not have what is in %s", textfmt.Some(newlyMadeUp, 3))
	}
	return ""
}
