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

// growthThreshold is how many bytes of variables a loop must have added, by the time
// that it is given up for its length, to count as one that takes ever more memory.
const growthThreshold = 64 << 10

// loop runs body for as long as more says. An endless one is known to go on whatever it counts.
func (sh *shell) loop(more func() bool, body []*syntax.Stmt, endless bool) {
	p, status := sh.p, 0
	defer func(idle bool) { p.idle, sh.loops = idle, sh.loops-1 }(p.idle)
	sh.loops++
	scratch, kept := p.scratch.bytes, sh.stateMemory.bytes
	for wasIdle, same, quick := p.idle, 0, 0; ; {
		p.releaseTo(&p.scratch, scratch)
		changes, clockReads, began := sh.changes, p.job.clockReads.Load(), time.Now()
		p.idle = wasIdle || endless || same >= stuckRounds
		if again := more(); !again && !sh.halted() {
			sh.status = status
			return
		}
		sh.list(body)
		if status = sh.status; sh.leavesLoop() {
			return
		}
		if same++; sh.changes != changes || p.job.clockReads.Load() != clockReads {
			same = 0
		}
		if quick++; time.Since(began) >= time.Millisecond {
			quick = 0
		}
		if p.idle && quick > spinRounds && (endless || same > spinRounds) {
			p.burnSecond() // a round a second stands for all the others
		} else if !p.idle && p.meter.isThrottled() {
			if sh.stateMemory.bytes-kept > growthThreshold {
				p.NoteGuess(ErrMemoryLimit.What)
			} else {
				p.NoteGuess("a long computation")
			}
		}
	}
}

func (sh *shell) leavesLoop() bool {
	if sh.flow != flowBreak && sh.flow != flowContinue {
		return sh.halted()
	}
	if sh.levels--; sh.levels > 0 {
		return true
	}
	leaves := sh.flow == flowBreak
	sh.flow = flowNormal
	return leaves
}

func (sh *shell) while(c *syntax.WhileClause) {
	sh.loop(func() bool { return sh.runCondition(func() { sh.list(c.Cond) }) != c.Until }, c.Do, sh.isEndless(c))
}

// isEndless reports whether a loop's condition is constant, and nothing in it could leave it.
func (sh *shell) isEndless(c *syntax.WhileClause) bool {
	var condition string
	if call, ok := c.Cond[0].Cmd.(*syntax.CallExpr); ok && len(c.Cond) == 1 && len(call.Args) == 1 && !c.Cond[0].Negated {
		condition = call.Args[0].Lit()
	}
	for node := range syntax.Preorder(c) {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			if name := call.Args[0].Lit(); sh.funcs[name] != nil || slices.Contains([]string{"", "break", "exit", "return", "exec", "eval", "kill"}, name) {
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
			items, sh.changes = items[1:], sh.changes+1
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
