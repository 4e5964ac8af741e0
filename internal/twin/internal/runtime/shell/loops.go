package shell

import (
	"slices"
	"time"

	"mvdan.cc/sh/v3/syntax"
)

// A loop is stuck once this many rounds in a row have changed nothing in the
// shell, and spins once spinRounds more have taken no time.
const (
	stuckRounds = 2
	spinRounds  = 100
)

// growthThreshold is how many bytes of variables a loop must have added, by the time that it is abandoned for its
// length, to be reported as a loop that takes ever more memory.
const growthThreshold = 64 << 10

// loop runs body for as long as more returns true. The caller sets endless if it knows that the loop cannot end.
//
// A loop that is endless or stuck is idle: its sleeps do not count for System.NextWakeUp, so that a rehearsal does
// not wait for it. An idle loop that never sleeps is slowed to one round a second.
func (sh *shell) loop(more func() bool, body []*syntax.Stmt, endless bool) {
	p := sh.p
	wasIdle := p.idle
	sh.loops++
	defer func() {
		p.idle = wasIdle
		sh.loops--
	}()
	scratchBefore := p.scratch.bytes
	stateBefore := sh.stateMemory.bytes
	status := 0
	var unchangedRounds, instantRounds int // each counts rounds in a row
	for {
		p.releaseTo(&p.scratch, scratchBefore)
		changes := sh.changes
		clockReads := p.job.clockReads.Load()
		began := time.Now()
		p.idle = wasIdle || endless || unchangedRounds >= stuckRounds

		again := more()
		if !again && !sh.halted() {
			sh.status = status
			return
		}
		sh.list(body)
		status = sh.status
		if sh.leavesLoop() {
			return
		}

		unchangedRounds++
		if sh.changes != changes || p.job.clockReads.Load() != clockReads {
			unchangedRounds = 0
		}
		instantRounds++
		if time.Since(began) >= time.Millisecond {
			instantRounds = 0
		}
		spins := instantRounds > spinRounds && (endless || unchangedRounds > spinRounds)
		switch {
		case p.idle && spins:
			p.burnSecond() // one round a second stands for all the others
		case !p.idle && p.meter.isThrottled():
			sh.noteLongLoop(sh.stateMemory.bytes - stateBefore)
		}
	}
}

// noteLongLoop reports that a loop has been throttled, so that the time at which it ends is not realistic.
func (sh *shell) noteLongLoop(grownBytes int64) {
	if grownBytes > growthThreshold {
		sh.p.NoteGuess(ErrMemoryLimit.What)
	} else {
		sh.p.NoteGuess("a long computation")
	}
}

// leavesLoop reports whether the innermost loop must end after a round. It uses up one level of a break or continue.
func (sh *shell) leavesLoop() bool {
	if sh.flow != flowBreak && sh.flow != flowContinue {
		return sh.halted()
	}
	sh.levels--
	if sh.levels > 0 {
		return true
	}
	leaves := sh.flow == flowBreak
	sh.flow = flowNormal
	return leaves
}

// mayLeaveLoop has the commands that may end a loop. The empty name is that of a command which an expansion gives.
var mayLeaveLoop = []string{"", "break", "exit", "return", "exec", "eval", "kill"}

func (sh *shell) while(c *syntax.WhileClause) {
	more := func() bool {
		succeeded := sh.runCondition(func() { sh.list(c.Cond) })
		return succeeded != c.Until
	}
	sh.loop(more, c.Do, sh.isEndless(c))
}

// isEndless reports whether a loop's condition is constant, and nothing in it could leave it.
func (sh *shell) isEndless(c *syntax.WhileClause) bool {
	var condition string
	call, ok := c.Cond[0].Cmd.(*syntax.CallExpr)
	if ok && len(c.Cond) == 1 && len(call.Args) == 1 && !c.Cond[0].Negated {
		condition = call.Args[0].Lit()
	}
	for node := range syntax.Preorder(c) {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			name := call.Args[0].Lit()
			if sh.funcs[name] != nil || slices.Contains(mayLeaveLoop, name) {
				return false
			}
		}
	}
	return !c.Until && (condition == "true" || condition == ":")
}

func (sh *shell) forEach(c *syntax.ForClause) {
	switch loop := c.Loop.(type) {
	case *syntax.WordIter:
		items := sh.params
		if loop.InPos.IsValid() {
			items = sh.fields(loop.Items...)
		}
		sh.loop(func() bool {
			if len(items) == 0 {
				return false
			}
			sh.setString(loop.Name.Value, items[0])
			items = items[1:]
			sh.changes++
			return true
		}, c.Do, false)
	case *syntax.CStyleLoop:
		step := loop.Init
		sh.loop(func() bool {
			if step != nil {
				sh.arithmetic(step)
			}
			step = loop.Post
			return loop.Cond == nil || sh.arithmetic(loop.Cond) != 0
		}, c.Do, false)
	}
}
