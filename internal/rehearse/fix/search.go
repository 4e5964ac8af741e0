package fix

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/rehearse"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
	"github.com/kubedry/kubedry/internal/twin"
)

const (
	// maxRounds is how many findings deep a search goes, where the fix of one uncovers the next.
	maxRounds = 4
	// maxRehearsals is how many candidates are rehearsed in all.
	maxRehearsals = 32
)

// attempt is a candidate with what came of it.
type attempt struct {
	candidate candidate
	written   written
	// outcome is zero if the candidate was not rehearsed.
	outcome rehearse.Outcome
	// flaw says why the candidate is no fix. It is empty if it is one.
	flaw string
}

func (a *attempt) isFix() bool { return a.flaw == "" }

// compare puts the better of two fixes first: the one that leaves fewer findings, and then the smaller.
func (a *attempt) compare(b *attempt) int {
	return cmp.Or(
		cmp.Compare(len(a.outcome.Report.Findings), len(b.outcome.Report.Findings)),
		cmp.Compare(len(a.written.commands), len(b.written.commands)),
		cmp.Compare(a.written.patch.changedLines, b.written.patch.changedLines))
}

type rehearser func(context.Context, rehearse.ChangeSpec) (rehearse.Outcome, error)

// searcher is a search in progress.
type searcher struct {
	Search
	original  rehearse.Outcome
	workspace *workspace
	play      rehearser
	attempts  []*attempt
	rehearsed int
	// isCutShort is set once a candidate has been left out for maxRounds or maxRehearsals.
	isCutShort bool
}

func newSearcher(s Search, original rehearse.Outcome, play rehearser) *searcher {
	workspace := newWorkspace(s.Files.Documents, original.Report.Changes)
	return &searcher{Search: s, original: original, workspace: workspace, play: play}
}

func (s *searcher) run(ctx context.Context, r *report.Report) error {
	next := candidate(nil).extensions(s.original, s.Policy)
	for round := 0; len(next) > 0 && s.best() == nil; round++ {
		if round == maxRounds {
			s.isCutShort = true
			break
		}
		tried, err := s.try(ctx, next)
		if err != nil {
			return err
		}
		next = nil
		for _, a := range tried {
			next = append(next, s.successors(a)...)
		}
	}
	// A part of a fix may be needless, where one finding only followed from another.
	for best := s.best(); best != nil; best = s.best() {
		if _, err := s.try(ctx, best.candidate.reductions()); err != nil {
			return err
		}
		if s.best() == best {
			break
		}
	}
	s.fill(r)
	return nil
}

// successors returns the candidates that go on from one that has failed.
func (s *searcher) successors(a *attempt) []candidate {
	if a.outcome.Report.Verdict == "" {
		return a.candidate.withoutChoice(a.written.unplaced)
	}
	return a.candidate.extensions(a.outcome, s.Policy)
}

// best returns the best fix so far, or nil.
func (s *searcher) best() *attempt {
	fixes := kube.Filter(s.attempts, (*attempt).isFix)
	if len(fixes) == 0 {
		return nil
	}
	return slices.MinFunc(fixes, (*attempt).compare)
}

// try rehearses the candidates that are new, side by side. It returns the attempts that it has added.
func (s *searcher) try(ctx context.Context, candidates []candidate) ([]*attempt, error) {
	first := len(s.attempts)
	var playable []*attempt
	var changes []rehearse.ChangeSpec
	for _, c := range candidates {
		if slices.ContainsFunc(s.attempts, func(a *attempt) bool { return a.candidate.equals(c) }) {
			continue
		}
		if s.rehearsed+len(playable) == maxRehearsals {
			s.isCutShort = true
			break
		}
		a := &attempt{candidate: c}
		s.attempts = append(s.attempts, a)
		if change, err := s.prepare(ctx, a); err != nil {
			a.flaw = fmt.Sprintf("It was not rehearsed: %s.", err)
		} else {
			playable, changes = append(playable, a), append(changes, change)
		}
	}
	if len(playable) == 0 {
		return s.attempts[first:], ctx.Err()
	}
	onDone := func(done int) {
		if s.OnProgress != nil {
			s.OnProgress(s.rehearsed+done, s.rehearsed+len(playable))
		}
	}
	parallel := twin.MaxParallel(s.original.Report.PodsPlayed())
	err := twin.ForEach(ctx, len(playable), parallel, onDone, func(ctx context.Context, i int) error {
		s.judge(ctx, playable[i], changes[i])
		return ctx.Err()
	})
	s.rehearsed += len(playable)
	return s.attempts[first:], err
}

// prepare writes a candidate, and returns the change that its commands and its patched files make.
func (s *searcher) prepare(ctx context.Context, a *attempt) (rehearse.ChangeSpec, error) {
	var err error
	if a.written, err = s.workspace.write(a.candidate); err != nil {
		return rehearse.ChangeSpec{}, err
	}
	change := s.Request.Change
	if len(a.written.replaced) > 0 {
		if change, err = s.Files.Rebuild(ctx, a.written.replaced); err != nil {
			return change, fmt.Errorf("the patched files cannot be read: %w", err)
		}
	}
	if len(a.written.commands) == 0 {
		return change, nil
	}
	var steps []rehearse.ChangeSpec
	for _, command := range a.written.commands {
		steps = append(steps, rehearse.ChangeSpec{Kubectl: &command})
	}
	return rehearse.ChangeSpec{Sequence: append(steps, change)}, nil
}

func (s *searcher) judge(ctx context.Context, a *attempt, change rehearse.ChangeSpec) {
	outcome, err := s.play(ctx, change)
	if err != nil {
		a.flaw = fmt.Sprintf("Its rehearsal failed: %s.", textfmt.OneLine(err.Error()))
		return
	}
	a.outcome = outcome
	a.flaw = cmp.Or(
		whyNotSafe(outcome.Report, s.Policy),
		lostIntent(s.original.Report.Changes, outcome.Report.Changes, a.candidate))
}
