package ship

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubedry/kubedry/internal/change/helm"
	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/change/program"
	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/render"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// helmDraft is what a draft has besides its steps, if Helm is to make them.
type helmDraft struct {
	command helm.Command
	// before is the release's history when the plan was made.
	before helm.History
	// back is nil unless the change is an undo.
	back *helmUndo

	// ownSteps are the first of the draft's steps. kubedry makes them itself, before it runs Helm.
	ownSteps []plan.Step
	planned  helm.Planned
	// idle has Helm's writes that change nothing.
	idle      []plan.Step
	subcharts string
	// copied is the copy of the cluster that the plan was learnt on, and prediction is the rehearsal that did that.
	copied     clusterCopy
	prediction report.Report
}

// Helm has the user's Helm make the change of a command. Otherwise it is like Ship.
func Helm(ctx context.Context, o Options, command helm.Command) (report.Shipment, error) {
	s := &shipment{Options: o, showsTargetLater: true}
	s.known.Add(command.Credentials()...)
	// Only the rendered chart tells which values end up in a Secret.
	record := report.Shipment{Command: command.Display(func(string) bool { return true })}
	return s.run(ctx, record, func(ctx context.Context) (*draft, error) {
		defer func() { s.Terminal.Show(s.Shipment, render.TargetPart) }()
		h := &helmDraft{command: command}
		var err error
		if h.before, err = command.Release.ReadHistory(ctx, s.cluster.config); err != nil {
			return nil, err
		}
		d, err := s.draftHelm(ctx, h)
		if revision := h.planned.Revision; revision != nil {
			s.Command = command.Display(revision.SecretFinder())
			h.prediction.Command = s.Command
		}
		return d, err
	})
}

func (h *helmDraft) programCommand() program.Command {
	namespaces := []string{h.command.Release.Namespace}
	return program.Command{Args: h.command.Args(), Undoes: h.back != nil, Repeatable: true, Namespaces: namespaces}
}

// draftHelm learns Helm's writes in a twin, and sends them to the real cluster as dry runs.
// Helm's own dry run would not do: it only renders the chart.
func (s *shipment) draftHelm(ctx context.Context, h *helmDraft) (*draft, error) {
	s.needsReleases = true
	s.cluster.takeWarnings() // those so far are not about the command
	dryRuns, err := plan.NewDraft(s.cluster.config)
	if err != nil {
		return nil, err
	}
	for _, step := range h.ownSteps {
		if err := dryRuns.Add(ctx, step); err != nil {
			return nil, stopError{reason: "The dry run is refused:\n" + step.MaskCredentials(err.Error())}
		}
	}
	h.ownSteps = dryRuns.Steps()
	learner, err := s.learnWrites(ctx, h)
	switch {
	case err != nil:
		return nil, err
	case learner == nil: // the twin has refused one of kubedry's own steps
		return nil, stopError{reason: "Its rehearsal did not get as far as Helm."}
	case !learner.Began():
		return &draft{}, nil
	}
	if h.planned, err = learner.Plan(ctx, dryRuns, s.cluster.client); err != nil {
		return nil, err
	}
	h.idle = dryRuns.Idle()
	if refusals := h.planned.Refusals; len(refusals) > 0 {
		return nil, stopError{reason: bulleted("The dry run is refused", textfmt.Each(refusals, s.describeRefusal))}
	}
	if err := s.noteWarnings(s.known.Mask); err != nil {
		return nil, err
	}
	s.describeRelease(h)
	steps := slices.Concat(h.ownSteps, h.planned.Steps)
	return &draft{Plan: plan.Plan{Intent: h.programCommand().Intent(), Command: s.Command, Steps: steps}, helm: h}, nil
}

// learnWrites rehearses the command on a new copy of the cluster, and returns the learner that has seen its writes.
func (s *shipment) learnWrites(ctx context.Context, h *helmDraft) (_ *helm.Learner, err error) {
	h.subcharts = h.command.SubchartDigest()
	h.copied, err = s.copyCluster(ctx, []string{h.command.Release.Namespace})
	if err != nil {
		return nil, err
	}
	inTwin, err := s.rehearseHelm(ctx, h, h.copied)
	if inTwin.exit.Status != "" && !inTwin.learner.Began() && ctx.Err() == nil {
		return nil, errors.New("helm fails before it changes the release: " + strings.TrimSpace(inTwin.exit.Errors))
	}
	h.prediction = inTwin.prediction
	// A hook may have kept Helm from its other writes.
	if err == nil && inTwin.exit.Status != "" && inTwin.learner.WroteHooks() {
		direct := *h
		direct.command = h.command.WithoutWaiting()
		inTwin, err = s.rehearseHelm(ctx, &direct, h.copied)
	}
	return inTwin.learner, err
}

func (s *shipment) describeRefusal(refusal plan.Refusal) string {
	return fmt.Sprintf("%s: %s", refusal.Object, s.known.Mask(refusal.MaskCredentials(refusal.Err.Error())))
}

// describeRelease records what becomes of the release, and which hooks Helm runs.
func (s *shipment) describeRelease(h *helmDraft) {
	release := h.command.Release
	s.Release = &report.Release{Namespace: release.Namespace, Name: release.Name}
	revision := h.before.Latest()
	if revision != nil {
		s.Release.From = revision.Version
	}
	if made := h.planned.Revision; made != nil {
		s.Release.To = made.Version
		revision = made
	}
	if revision == nil {
		return
	}
	s.Release.Chart = revision.ChartName()
	if hooks := h.command.Hooks(revision); len(hooks) > 0 {
		s.Notes = append(s.Notes, "Helm runs these hooks: "+strings.Join(hooks, ", ")+".")
	}
}

// presentable returns the differences of a draft without Helm's own records, and without the credentials of its
// command line.
func (h *helmDraft) presentable(diffs []report.Difference) []report.Difference {
	var typed credential.Known
	typed.Add(h.command.Credentials()...)
	diffs = kube.Filter(diffs, func(d report.Difference) bool { return !program.IsHelmRecord(d.Object) })
	for i := range diffs {
		diffs[i].Text = typed.MaskValues(diffs[i].Text)
	}
	return diffs
}
