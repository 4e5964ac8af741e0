// Package fix searches for the smallest addition to an unsafe change that makes it safe, and proves it in a twin.
//
// The analysis proposes options for the findings. This package combines them into candidates, writes each as a patch
// of the user's files and as commands, and rehearses exactly that. It changes no file, and does not know what kind of
// change it is given.
package fix

import (
	"context"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/rehearse"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/twin"
)

// Document is a place where one of the user's files has an object, or a strategic merge patch of it.
type Document struct {
	// Path is absolute, or relative to the working directory. Text is the content of the whole file.
	Path string
	Text []byte
	// Line counts from 1. The document is the first of the object's kind that starts on that line or after it.
	// It may be an item of a List.
	Line int
}

// Files says where the objects of a change are written. The zero value is for a change that has no files.
type Files struct {
	// Documents has the documents of each object, the best to edit first.
	// The key of a cluster-scoped object may have any namespace.
	Documents map[kube.Ref][]Document
	// Rebuild returns the change as it would be if some files, by their Path, had other contents.
	// It is never called concurrently.
	Rebuild func(ctx context.Context, replaced map[string][]byte) (rehearse.ChangeSpec, error)
}

// Search describes the rehearsal of a change, so that it can be repeated with each candidate.
type Search struct {
	Twin    twin.Options
	Request rehearse.Request
	Policy  report.Policy
	// Runs is how often a candidate must be safe. Zero means once.
	Runs  int
	Files Files
	// OnProgress is told how many candidates have been rehearsed, by one goroutine at a time. The total may grow.
	OnProgress func(done, total int)
}

// Run searches for a fix, and sets ProvenFix and FixSearch in the report of outcome. It does nothing unless the verdict
// is unsafe. outcome must be that of a Request with Propose set. The only error is that of the context.
func (s Search) Run(ctx context.Context, outcome *rehearse.Outcome) error {
	if outcome.Report.Verdict != report.Unsafe {
		return nil
	}
	return newSearcher(s, *outcome, s.rehearse).run(ctx, &outcome.Report)
}

// rehearse returns the outcome of a change's first run that is not safe, or else that of its last.
func (s Search) rehearse(ctx context.Context, change rehearse.ChangeSpec) (rehearse.Outcome, error) {
	s.Twin.OnProgress = nil // progress is counted in candidates
	s.Request.Change, s.Request.Propose = change, true
	for run := 1; ; run++ {
		outcome, err := rehearse.Run(ctx, s.Twin, s.Request, s.Policy)
		if err != nil || outcome.Report.Verdict != report.Safe || run >= s.Runs {
			return outcome, err
		}
	}
}
