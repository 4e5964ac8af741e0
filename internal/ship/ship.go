// Package ship makes a change for real, and holds the cluster to its rehearsal.
//
// A change goes down a chain: target, check, rehearse, confirm, write, watch, and if need be roll-back
// and verify. Each step is recorded before it is begun, and nothing is written before the fifth.
package ship

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/user"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/kube/release"
	"github.com/kubedry/kubedry/internal/rehearse"
	"github.com/kubedry/kubedry/internal/render"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/ship/history"
	"github.com/kubedry/kubedry/internal/textfmt"
	"github.com/kubedry/kubedry/internal/twin"
)

// Options is where to ship, and how.
type Options struct {
	Config *rest.Config
	// Context and Server are where that leads.
	Context, Server string
	Store           history.Store
	// Copy reads the cluster for a twin. A user who may not list everywhere is tried in those namespaces.
	Copy     func(ctx context.Context, namespaces []string) (twin.Options, error)
	Rehearse func(context.Context, twin.Options, rehearse.Plan) (report.Report, error)
	Policy   report.Policy
	// Manifests has the command's files, to which findings point, and Namespace is that of their objects that name none.
	Manifests []manifest.File
	Namespace string

	AllowUnsafe, AllowUnknown, ForceConflicts, WarningsAsErrors, NoRollback bool
	// Settle is how long all must be calm for the change to count as done, and Limit how long that is waited for.
	Settle, Limit time.Duration

	// Show is given each part of the record as it becomes known, and Say each piece of progress.
	Show func(report.Shipment, render.Part)
	Say  func(string)
	// Confirm returns how the user agreed, which is empty if they did not.
	Confirm func(ctx context.Context, question string) (string, error)
}

// shipment is a change on its way.
type shipment struct {
	Options
	*history.Entry
	cluster *cluster
	// wrote is set once a write may have been made.
	wrote bool
}

// stop is a refusal to go on with a change of which nothing has been written.
type stop struct{ reason, advice string }

func (s stop) Error() string { return s.reason }

// Ship makes the change of a kubectl command. The record says how that ended.
// There is an error only if it could not run, and then nothing has been written.
func Ship(ctx context.Context, o Options, command kubectl.Invocation) (report.Shipment, error) {
	return run(ctx, o, report.Shipment{Command: command.Display}, func(ctx context.Context, s *shipment) (*draft, error) {
		return s.draftCommand(ctx, command)
	})
}

func run(ctx context.Context, o Options, record report.Shipment, drafter func(context.Context, *shipment) (*draft, error)) (report.Shipment, error) {
	record.Where = report.Where{Context: o.Context, Server: o.Server, Client: release.Embedded}
	if account, err := user.Current(); err == nil {
		record.Who.Account = account.Username
	}
	entry, err := o.Store.Begin(record)
	if err != nil {
		return record, err
	}
	defer entry.Close()
	s := &shipment{Options: o, Entry: entry}
	err = s.conclude(ctx, s.chain(ctx, drafter))
	if saveErr := s.Save(); saveErr != nil && s.wrote {
		s.Say(saveErr.Error())
	} else {
		err = cmp.Or(err, saveErr)
	}
	return s.Shipment, err
}

// conclude puts the chain's error in the record, and returns it if the change could not run.
func (s *shipment) conclude(ctx context.Context, err error) error {
	if ctx.Err() != nil && err != nil {
		err = errors.New("interrupted")
	}
	refusal, stopped := errors.AsType[stop](err)
	switch {
	case err == nil:
	case s.wrote:
		s.end(report.Unfinished, sentence(err.Error()), "The change is in place, wholly or in part, and nobody is watching it. See how things are with kubedry why, or take it back with: kubedry undo "+s.ID)
	case stopped:
		s.end(report.Stopped, refusal.reason, strings.TrimSpace("Nothing was written. "+refusal.advice))
	case ctx.Err() != nil || s.cluster == nil || s.cluster.answers(ctx) == nil:
		s.end(report.Stopped, sentence(err.Error()), "Nothing was written.")
		return err
	default:
		s.end(report.Unfinished, sentence(err.Error()), "Nothing was written.")
		return err
	}
	return nil
}

func (s *shipment) end(state report.State, reason, advice string) {
	s.State, s.Reason, s.Advice = state, reason, advice
}

func sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(text[size:], ".") + "."
}

// begin records that a step is about to be taken.
func (s *shipment) begin(step string) error {
	s.Chain = append(s.Chain, report.Link{Step: step, At: time.Now().UTC()})
	return s.Save()
}

func (s *shipment) noteStep(note string) { s.Chain[len(s.Chain)-1].Note = note }

func (s *shipment) chain(ctx context.Context, drafter func(context.Context, *shipment) (*draft, error)) (err error) {
	if err := s.begin("target"); err != nil {
		return err
	}
	if s.cluster, err = connect(s.Config, s.ID); err != nil {
		return err
	}
	if err := s.cluster.identify(ctx, &s.Shipment); err != nil {
		return err
	}
	s.Show(s.Shipment, render.TargetPart)

	if err := s.begin("check"); err != nil {
		return err
	}
	d, err := drafter(ctx, s)
	if err != nil {
		return err
	}
	if len(d.Steps) == 0 && len(d.evicted) == 0 {
		s.Show(s.Shipment, render.DiffPart)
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
	return s.carryOut(ctx, d)
}

func (s *shipment) rehearse(ctx context.Context, copied twin.Options, d *draft) error {
	if err := s.begin("rehearse"); err != nil {
		return err
	}
	prediction, err := s.Rehearse(ctx, copied, rehearse.Plan{Requests: &d.Plan})
	if err != nil {
		return err
	}
	prediction.Diff = nil // the record has the real one
	manifest.Locate(s.Manifests, s.Namespace, prediction.Findings, prediction.Changes)
	s.Prediction = &prediction
	s.Show(s.Shipment, render.PredictionPart)
	s.noteStep(string(prediction.Verdict))
	// Unsafe outranks unknown in a verdict, and accepting the one must not wave the other through.
	unknown := slices.ContainsFunc(prediction.BlindSpots, func(b report.BlindSpot) bool { return b.Decisive })
	switch {
	case prediction.Verdict == report.Unsafe && !s.AllowUnsafe:
		return stop{"The rehearsal says that it is unsafe.", "To accept one finding, give --allow CODE[:NAMESPACE/NAME]; to accept them all, --allow-unsafe."}
	case unknown && !s.AllowUnknown:
		return stop{"The rehearsal cannot tell whether it is safe.", "To go ahead all the same, give --allow-unknown."}
	case prediction.Verdict != report.Safe:
		s.noteStep(string(prediction.Verdict) + ", and overridden by flag")
	}
	return nil
}

func (s *shipment) confirm(ctx context.Context) error {
	if err := s.begin("confirm"); err != nil {
		return err
	}
	how, err := s.Confirm(ctx, fmt.Sprintf("Make this change in %s?", textfmt.Place(s.Context, s.Server)))
	if s.noteStep(how); err != nil {
		return err
	} else if how == "" {
		return stop{reason: "It was not confirmed."}
	}
	return nil
}
