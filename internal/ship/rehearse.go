package ship

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/kubedry/kubedry/internal/change/ask"
	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/cluster/dryrun"
	"github.com/kubedry/kubedry/internal/cluster/live"
	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/rehearse"
	"github.com/kubedry/kubedry/internal/render"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/twin"
)

// clusterCopy is the real cluster as it was read at one time.
type clusterCopy struct {
	// twin has the options of a twin that starts from the copy.
	twin    twin.Options
	objects []snapshot.Object
}

// copyCluster reads the real cluster. What may not be listed everywhere is looked for in those namespaces too.
func (s *shipment) copyCluster(ctx context.Context, namespaces []string) (clusterCopy, error) {
	s.Terminal.Say("Reading " + s.Target.String())
	defer s.Terminal.SetStatus("")
	copied, err := live.Read(ctx, s.Target.Config, live.Options{
		Namespaces:   slices.Concat(namespaces, s.Target.Namespaces),
		Kubelets:     true,
		HelmReleases: s.needsReleases,
		OnProgress:   func(read live.Progress) { s.Terminal.SetStatus(read.String()) },
	})
	if err != nil {
		return clusterCopy{}, fmt.Errorf("%s cannot be read: %w", s.Target, err)
	}
	copied.Context = s.Target.Context
	copied.Server = s.Target.Server
	options := s.Twin
	options.StartFrom(source.Source{Name: cmp.Or(s.Target.Context, s.Target.Server), Copy: copied})
	objects, err := copied.Objects()
	return clusterCopy{options, objects}, err
}

// runInTwin rehearses a plan on a copy of the cluster.
func (s *shipment) runInTwin(ctx context.Context, copied clusterCopy, p plan.Plan) (report.Report, error) {
	if s.rehearser != nil {
		return s.rehearser(p)
	}
	return s.play(ctx, copied, rehearse.ChangeSpec{Plan: &p})
}

// play rehearses a change of any kind.
func (s *shipment) play(ctx context.Context, copied clusterCopy, spec rehearse.ChangeSpec) (report.Report, error) {
	options := copied.twin
	if options.Verbosity == 0 { // the twin's log would land in the middle of the status line
		defer s.Terminal.SetStatus("")
		options.OnProgress = func(now twin.Progress) {
			s.Terminal.SetStatus(fmt.Sprintf("%s: %s of cluster time", now.Phase, report.Duration(now.Played)))
		}
	}
	request := rehearse.Request{Change: spec, Horizon: s.Horizon, Slicer: s.Slicer, Alone: true}
	outcome, err := rehearse.Run(ctx, options, request, s.Policy)
	return outcome.Report, err
}

// askWebhooks returns what the cluster's webhooks have answered in the dry runs of a plan, and asks them about its
// pods too. It returns nil for a cluster that has no webhooks.
func (s *shipment) askWebhooks(ctx context.Context, copied clusterCopy, p plan.Plan) (*dryrun.Answers, error) {
	cluster, err := ask.NewCluster(s.cluster.config, copied.twin.Source.Copy)
	if err != nil || !cluster.MayHaveWebhooks() {
		return nil, err
	}
	return cluster.AboutSteps(ctx, p.Steps)
}

// predict rehearses a draft with the answers of the cluster's webhooks.
// Helm has been rehearsed for its plan, so it is run again only if there are such answers.
func (s *shipment) predict(ctx context.Context, copied clusterCopy, d *draft) (_ report.Report, err error) {
	asked := d.Plan
	if d.helm != nil {
		asked.Steps = slices.Concat(d.helm.idle, d.Steps)
	}
	copied.twin.WebhookAnswers, err = s.askWebhooks(ctx, copied, asked)
	switch {
	case err != nil:
		return report.Report{}, err
	case d.helm == nil:
		return s.runInTwin(ctx, copied, d.Plan)
	case copied.twin.WebhookAnswers == nil:
		return d.helm.prediction, nil
	}
	inTwin, err := s.rehearseHelm(ctx, d.helm, copied)
	return inTwin.prediction, err
}

// rehearse records and shows the rehearsal of a draft. It stops the change unless the verdict is safe, or accepted.
func (s *shipment) rehearse(ctx context.Context, copied clusterCopy, d *draft) error {
	if err := s.begin(StepRehearse); err != nil {
		return err
	}
	prediction, err := s.predict(ctx, copied, d)
	if err != nil {
		return err
	}
	prediction.Diff = nil // the record has the diff of the real cluster
	manifest.Locate(s.manifests, s.namespace, prediction.Findings, prediction.Changes)
	s.Prediction = &prediction
	s.Terminal.Show(s.Shipment, render.PredictionPart)
	s.noteStep(string(prediction.Verdict))

	// Unsafe outranks unknown in a verdict, and accepting the one must not let the other through.
	unknown := slices.ContainsFunc(prediction.BlindSpots, report.BlindSpot.Decides)
	switch {
	case prediction.Verdict == report.Unsafe && !s.AllowUnsafe:
		return stopError{
			reason: "The rehearsal says that it is unsafe.",
			advice: "To accept one finding, give --allow CODE[:NAMESPACE/NAME]; to accept them all, --allow-unsafe.",
		}
	case unknown && !s.AllowUnknown:
		return stopError{
			reason: "The rehearsal cannot tell whether it is safe.",
			advice: "To accept one blind spot, give --allow Unknown:NAMESPACE/NAME; " +
				"to accept them all, --allow-unknown.",
		}
	case prediction.Verdict != report.Safe:
		s.noteStep(string(prediction.Verdict) + ", and overridden by flag")
	}
	return nil
}
