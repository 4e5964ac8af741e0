package operatorhost

import (
	"context"
	"fmt"
	"time"

	"github.com/kubedry/kubedry/internal/kube/operators"
	"github.com/kubedry/kubedry/internal/twin/runner"
)

// The twin's clock has three speeds while programs run.
//
//   - It stands still while a program computes, or has yet to answer a call to its webhook.
//   - It keeps to the wall clock while an idle program is waited for, or itself waits for an answer. Such an answer may
//     take cluster time, which is why a webhook that reads the API cannot deadlock.
//   - It runs free once the programs are quiet.

const (
	// watchTime is how long the programs are watched for one look, on the wall clock. They are idle after idleLooks
	// looks in a row in which they did not compute and got no work.
	watchTime = 3 * time.Millisecond
	idleLooks = 2
	// freeStep is how far the clock runs free between two looks for requests, and newsPeriod is how often the parent is
	// asked for output and exits meanwhile.
	freeStep   = 200 * time.Millisecond
	newsPeriod = 100 * time.Millisecond
	// maxAnswerStep is the longest step of the clock towards an answer. The first is a millisecond, and each doubles.
	maxAnswerStep = 32 * time.Millisecond
	// startTime is how long a program with no probe is taken to be starting, unless it makes a request sooner.
	startTime = 2 * time.Second
	// restlessWaits is how many times generousWait the programs may keep the clock from running free.
	restlessWaits = 6
)

// pacer is the state of the goroutine that paces the clock.
type pacer struct {
	*Host
	// stirs is the traffic's count at the last look, and idle counts the looks in a row that found nothing going on.
	stirs, idle int
	lastLook    wallTime
	// lastQuiet is when the programs last had no work, and busy is the news of those that computed most recently.
	lastQuiet  wallTime
	busy       []runner.ID
	answerStep time.Duration
}

// pace returns when ctx ends.
func (h *Host) pace(ctx context.Context) {
	p := &pacer{Host: h, lastQuiet: wallNow()}
	for ctx.Err() == nil {
		h.Parent.Deliver()
		if state := h.traffic.now(); p.isAtWork(state) || p.isWaitedFor(state) {
			p.attend()
		} else {
			p.runFree(ctx)
		}
	}
}

// isAtWork reports whether some program computes, or may be about to.
func (p *pacer) isAtWork(state trafficState) bool {
	return state.stirs != p.stirs || p.idle < idleLooks || wallNow() < state.pausesUntil || state.needsClusterTime()
}

func (p *pacer) isWaitedFor(state trafficState) bool {
	return state.webhooks+state.probes+state.waiters > 0 || p.isStartingOrElecting()
}

// runFree lets the clock run for a step, or until a program is given work.
func (p *pacer) runFree(ctx context.Context) {
	p.lastQuiet = wallNow()
	if p.lastLook.age() > newsPeriod {
		p.takeNews(p.Parent.Poll(0).Programs)
		p.lastLook = wallNow()
	}
	step := freeStep
	if p.RealTime {
		step = watchTime
	}
	timer := time.NewTimer(step)
	defer timer.Stop()
	select {
	case <-p.traffic.wake:
	case <-timer.C:
	case <-ctx.Done():
	}
}

// attend takes one look at the programs, during which the clock stands still, and then moves it as far as it may.
func (p *pacer) attend() {
	began := wallNow()
	p.look()
	state := p.traffic.now()
	if !p.isAtWork(state) {
		p.lastQuiet = wallNow()
	}
	defer func() {
		if p.idle > 0 {
			p.traffic.addIdleTime(began.age())
		}
	}()
	switch elapsed := min(began.age(), newsPeriod); {
	case p.RealTime:
	case state.webhooks > 0 && (p.idle < idleLooks || !state.needsClusterTime()):
		// A goroutine may be waiting for a lock that the webhook's caller holds. No sleep would then end.
	case p.idle == 0 && !p.Lab: // a lab's users expect its clock to go on
	case state.needsClusterTime() && state.webhooks == 0:
		p.answerStep = min(max(2*p.answerStep, time.Millisecond), maxAnswerStep)
		time.Sleep(p.answerStep)
	default:
		p.answerStep = 0
		time.Sleep(elapsed)
	}
	if !p.Lab && p.lastQuiet.age() > restlessWaits*p.generousWait() {
		p.giveUpRestless()
	}
	p.giveUpLeaderless()
}

func (p *pacer) look() {
	stirs := p.traffic.now().stirs
	news := p.Parent.Poll(watchTime)
	p.lastLook = wallNow()
	p.takeNews(news.Programs)
	if stirs != p.stirs {
		p.stirs, p.idle = stirs, 0
	}
	p.idle++
	if !news.Busy {
		return
	}
	p.idle, p.busy = 0, nil
	for _, program := range news.Programs {
		if program.Busy {
			p.busy = append(p.busy, program.ID)
		}
	}
}

// giveUpRestless gives up the program that has most recently computed, or else any.
func (p *pacer) giveUpRestless() {
	restless := p.find(func(program *Program) bool {
		return program.process != nil && (len(p.busy) == 0 || program.process.spec.ID == p.busy[0])
	})
	if restless != nil {
		reason := fmt.Sprintf("It has not come to rest in %s. A longer --operator-wait gives it more time.",
			p.lastQuiet.age().Round(time.Second))
		p.giveUp(restless.workload, operators.Obstacle{Reason: reason})
	}
	p.lastQuiet, p.busy = wallNow(), nil
}

// isStartingOrElecting reports whether some program has yet to come up, or to become the leader.
func (h *Host) isStartingOrElecting() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, p := range h.programs {
		process := p.process
		if process == nil || !process.isUp && (process.started == 0 || process.started.age() < startTime) {
			return true
		}
	}
	candidate, _ := h.awaitedLeader()
	return candidate != nil
}
