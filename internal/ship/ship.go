package ship

import (
	"context"
	"errors"
	"os/user"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/release"
	"github.com/kubedry/kubedry/internal/render"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/ship/history"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// The steps of a change, as they are named in its record.
const (
	StepTarget   = "target"
	StepCheck    = "check"
	StepRehearse = "rehearse"
	StepConfirm  = "confirm"
	StepWrite    = "write"
	StepWatch    = "watch"
	StepRollBack = "roll-back"
	StepVerify   = "verify"
)

// shipment is a change that is being shipped. Its entry is its record.
type shipment struct {
	Options
	*history.Entry
	cluster *cluster
	// manifests has the command's files, to which findings point.
	manifests []manifest.File
	// namespace is that of the manifests' objects that name none.
	namespace string
	// wrote is set once a write may have been made.
	wrote bool

	// The other fields are for a change that Helm makes.

	// known has the credentials that are masked in Helm's output.
	known credential.Known
	// needsReleases is set if a copy of the cluster must have Helm's records whole.
	needsReleases bool
	// showsTargetLater is set if the draft shows the target, once it knows what to mask in the command.
	showsTargetLater bool
}

// stopError is a refusal to go on with a change of which nothing has been written.
type stopError struct{ reason, advice string }

func (e stopError) Error() string { return e.reason }

// draftFunc makes the plan of a change, once the cluster has been reached.
type draftFunc func(context.Context) (*draft, error)

// Ship makes the change of a kubectl command, and returns the record of how that ended.
// It returns an error only if it could not run, and then nothing has been written.
func Ship(ctx context.Context, o Options, command kubectl.Invocation) (report.Shipment, error) {
	s := &shipment{Options: o, manifests: command.Manifests, namespace: command.Namespace}
	return s.run(ctx, report.Shipment{Command: command.Display}, func(ctx context.Context) (*draft, error) {
		return s.draftCommand(ctx, command)
	})
}

// run opens the record, takes the steps, and stores how they ended.
func (s *shipment) run(ctx context.Context, record report.Shipment, makeDraft draftFunc) (report.Shipment, error) {
	record.Where = report.Where{Context: s.Target.Context, Server: s.Target.Server, Client: release.Embedded}
	if account, err := user.Current(); err == nil {
		record.Who.Account = account.Username
	}
	entry, err := s.Store.Begin(record)
	if err != nil {
		return record, err
	}
	defer entry.Close()
	s.Entry = entry

	err = s.takeSteps(ctx, makeDraft)
	if err != nil {
		err = s.endWithError(ctx, err)
	}
	if saveErr := s.Save(); saveErr != nil {
		if s.wrote { // an error would mean that nothing was written
			s.Terminal.Say(saveErr.Error())
		} else if err == nil {
			err = saveErr
		}
	}
	return s.Shipment, err
}

func (s *shipment) takeSteps(ctx context.Context, makeDraft draftFunc) error {
	if err := s.findTarget(ctx); err != nil {
		return err
	}
	if err := s.begin(StepCheck); err != nil {
		return err
	}
	d, err := makeDraft(ctx)
	if err != nil {
		return err
	}
	if len(d.Steps) == 0 && len(d.evicted) == 0 && d.helm == nil {
		s.Terminal.Show(s.Shipment, render.DiffPart)
		s.end(report.Shipped, "There is nothing to change.", "")
		return nil
	}
	copied, err := s.check(ctx, d)
	if err != nil {
		return err
	}
	if err := s.rehearse(ctx, copied, d); err != nil {
		return err
	}
	if err := s.confirm(ctx); err != nil {
		return err
	}
	if err := s.recheck(ctx, d); err != nil {
		return err
	}
	return s.writeAndWatch(ctx, d)
}

func (s *shipment) findTarget(ctx context.Context) (err error) {
	if err := s.begin(StepTarget); err != nil {
		return err
	}
	s.cluster, err = connect(s.Target.Config, s.ID)
	if err != nil {
		return err
	}
	if err := s.cluster.identify(ctx, &s.Shipment); err != nil {
		return err
	}
	if !s.showsTargetLater {
		s.Terminal.Show(s.Shipment, render.TargetPart)
	}
	return nil
}

// endWithError records the error with which the steps ended. It returns the error if the change could not run.
func (s *shipment) endWithError(ctx context.Context, err error) error {
	const nothingWritten = "Nothing was written."
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	if s.wrote {
		s.end(report.Unfinished, sentence(err.Error()),
			"The change is in place, wholly or in part, and nobody is watching it. "+
				"Check the cluster with kubedry why, or revert the change with: "+s.undoCommand())
		return nil
	}
	if stop, ok := errors.AsType[stopError](err); ok {
		s.end(report.Stopped, stop.reason, strings.TrimSpace(nothingWritten+" "+stop.advice))
		return nil
	}
	state := report.Stopped
	if ctx.Err() == nil && s.cluster != nil && s.cluster.ping(ctx) != nil {
		state = report.Unfinished
	}
	s.end(state, sentence(err.Error()), nothingWritten)
	return err
}

func (s *shipment) end(state report.State, reason, advice string) {
	s.State = state
	s.Reason = reason
	s.Advice = advice
}

// begin records that a step is about to be taken.
func (s *shipment) begin(step string) error {
	s.Chain = append(s.Chain, report.Link{Step: step, At: time.Now().UTC()})
	return s.Save()
}

// noteStep records what came of the current step.
func (s *shipment) noteStep(note string) { s.Chain[len(s.Chain)-1].Note = note }

func (s *shipment) undoCommand() string { return "kubedry undo " + s.ID }

// sentence gives a text a capital letter and a full stop.
func sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(text[size:], ".") + "."
}

func bulleted(title string, items []string) string {
	return title + ":\n- " + strings.Join(items, "\n- ")
}

// someOf names up to limit objects, and says how many more there are.
func someOf(objects []kube.Ref, limit int) string {
	return textfmt.Some(textfmt.Each(objects, kube.Ref.String), limit)
}
