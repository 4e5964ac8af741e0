package ship

import (
	"context"
	"io"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/change/helm"
	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/change/program"
	"github.com/kubedry/kubedry/internal/cluster/live"
	"github.com/kubedry/kubedry/internal/rehearse"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/twin"
)

// helmInTwin is a rehearsal of Helm. It implements twin.Program.
type helmInTwin struct {
	shipment *shipment
	draft    *helmDraft

	// learner and exit are those of the latest run. learner is nil if Helm has not been run.
	learner    *helm.Learner
	exit       twin.ProgramExit
	prediction report.Report
}

// rehearseHelm runs Helm in a twin, together with what kubedry itself does before and after Helm.
// Its result is never nil.
func (s *shipment) rehearseHelm(ctx context.Context, h *helmDraft, copied clusterCopy) (*helmInTwin, error) {
	inTwin := &helmInTwin{shipment: s, draft: h}
	var changes []rehearse.ChangeSpec
	if len(h.ownSteps) > 0 {
		changes = append(changes, rehearse.ChangeSpec{Plan: new(h.ownPlan())})
	}
	changes = append(changes, rehearse.ChangeSpec{Program: new(h.programCommand())})
	if h.back != nil {
		changes = append(changes, rehearse.ChangeSpec{Plan: new(removeStuckPods(h.back.objects()))})
	}
	spec := changes[0]
	if len(changes) > 1 {
		spec = rehearse.ChangeSpec{Sequence: changes}
	}
	copied.twin.Program = inTwin
	var err error
	inTwin.prediction, err = s.play(ctx, copied, spec)
	inTwin.prediction.Command = s.Command
	inTwin.prediction.Changes = slices.DeleteFunc(inTwin.prediction.Changes, func(c report.Change) bool {
		return program.IsHelmRecord(c.Object)
	})
	return inTwin, err
}

func (h *helmDraft) ownPlan() plan.Plan {
	return plan.Plan{Intent: change.UndoIntent(), Steps: h.ownSteps}
}

func (t *helmInTwin) Hide(values ...string) { t.shipment.known.Add(values...) }

func (t *helmInTwin) Run(ctx context.Context, api twin.Endpoint, dir string) (twin.ProgramExit, error) {
	given := &rest.Config{Host: api.URL, BearerToken: api.Token, TLSClientConfig: rest.TLSClientConfig{CAData: api.CA}}
	// The twin tells Helm's waits by the user agent.
	twinConfig, err := live.Connect(given, "Helm/kubedry")
	if err != nil {
		return twin.ProgramExit{}, err
	}
	s, h := t.shipment, t.draft
	lookups, err := s.newRecorder() // so that what a chart looks up is masked in its errors
	if err != nil {
		return twin.ProgramExit{}, err
	}
	t.learner, err = helm.NewLearner(twinConfig, through(s.cluster.config, lookups), h.historyForHelm())
	if err != nil {
		return twin.ProgramExit{}, err
	}
	config, err := h.back.holding(through(twinConfig, t.learner))
	if err != nil {
		return twin.ProgramExit{}, err
	}
	t.exit, err = h.command.Run(ctx, helm.RunOptions{Config: config, Dir: dir, Output: io.Discard, Known: &s.known})
	return t.exit, err
}

// historyForHelm returns the release's history as it is when Helm starts.
func (h *helmDraft) historyForHelm() helm.History {
	if h.back != nil {
		return h.back.way.History
	}
	return h.before
}
