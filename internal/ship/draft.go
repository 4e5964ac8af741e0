package ship

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/ship/undo"
)

// draft is a plan that has not been run, with what checking it has found.
type draft struct {
	plan.Plan
	// evicted has the pods that a drain will move, and evictionPermissions what moving them takes.
	evicted             []corev1.Pod
	evictionPermissions []permission
	// dependents has the objects that go with the deletions, and that no controller would make again.
	dependents []undo.Dependent
	// shownImpact is the plan's impact when the plan was shown to the user.
	shownImpact plan.Impact
	// view is what the user may watch of the cluster.
	view observe.View
	// helm is nil unless Helm makes the change.
	helm *helmDraft
}

// Namespaces returns those of the plan, and that of a Helm release.
func (d *draft) Namespaces() []string {
	namespaces := sets.New(d.Plan.Namespaces()...)
	if d.helm != nil {
		namespaces.Insert(d.helm.command.Release.Namespace)
	}
	return sets.List(namespaces)
}

// draftCommand has kubectl run the command against the real cluster, with every write turned into a dry run.
func (s *shipment) draftCommand(ctx context.Context, command kubectl.Invocation) (*draft, error) {
	steps, err := s.dryRunCommand(ctx, command)
	if err != nil {
		return nil, err
	}
	// kubectl scale compares --resource-version itself, and then sends the version that it has just read.
	// See k8s.io/kubectl/pkg/scale/scale.go.
	givesVersion := func(f kubectl.Flag) bool { return f.Name == "resource-version" && f.Value != "" }
	if slices.ContainsFunc(command.Flags, givesVersion) {
		for i := range steps {
			steps[i].VersionGiven = true
		}
	}
	d := &draft{Plan: plan.Plan{Intent: command.Intent(), Command: command.Display, Steps: steps}}
	if d.Intent.Drains() {
		return d, s.draftDrain(ctx, d, command.Line)
	}
	return d, nil
}

// dryRunCommand returns the writes of a command, if the server would accept them all.
func (s *shipment) dryRunCommand(ctx context.Context, command kubectl.Invocation) ([]plan.Step, error) {
	dryRuns, err := plan.NewDraft(s.cluster.config)
	if err != nil {
		return nil, err
	}
	dir, err := s.Scratch()
	if err != nil {
		return nil, err
	}
	// The directory may hold Secrets, so it goes as soon as kubectl is done.
	defer os.RemoveAll(dir) //nolint:errcheck // closing the record tries again
	config := rest.CopyConfig(s.cluster.config)
	config.Transport = dryRuns
	command.DefaultNamespace = plan.NoNamespace
	s.cluster.takeWarnings() // those so far are not about the command
	run, err := kubectl.Start(command.Writes(), config, dir)
	if err != nil {
		return nil, err
	}
	defer run.Abandon()
	select {
	case <-run.Done():
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if err := dryRuns.Unsupported(); err != nil {
		return nil, err
	}
	if run.Record().Failure != "" || dryRuns.Refused() {
		return nil, s.whyDryRunFailed(ctx, run)
	}
	return dryRuns.Steps(), s.noteWarnings(run.MaskMessage)
}

// noteWarnings records the server's warnings about the dry runs. It stops the change if they count as errors.
func (s *shipment) noteWarnings(mask func(string) string) error {
	for _, warning := range s.cluster.takeWarnings() {
		note := "The server warns: " + mask(warning)
		s.Notes = append(s.Notes, note)
		if s.WarningsAsErrors {
			return stopError{reason: note + ", and --warnings-as-errors is set."}
		}
	}
	return nil
}

// whyDryRunFailed tells the server's refusal from a lost connection and from a mistake in the command.
func (s *shipment) whyDryRunFailed(ctx context.Context, run *kubectl.Run) error {
	if err := s.cluster.ping(ctx); err != nil {
		return err
	}
	if err := run.UsageError(); err != nil {
		return err
	}
	return stopError{reason: "The dry run is refused:\n" + strings.TrimSpace(run.ErrorOutput())}
}

// draftDrain finds the pods that are to move, and asks the server about each eviction.
func (s *shipment) draftDrain(ctx context.Context, d *draft, line kubectl.Line) error {
	drain, err := kubectl.NewDrain(ctx, line, s.cluster.typed)
	if err != nil {
		return err
	}
	line.Args = drain.Nodes() // a node that comes to match a selector later was not shown to the user
	var refusals []string
	for _, node := range drain.Nodes() {
		for _, refusal := range drain.Refusals(node) {
			refusals = append(refusals, refusal.Message)
		}
		pods, err := drain.Pods(node)
		if err != nil && len(refusals) == 0 {
			return err
		}
		d.Drain = &line
		d.evicted = append(d.evicted, pods...)
		for _, blocked := range drain.Remaining(node) {
			if blocked.Message != "" {
				note := fmt.Sprintf("%s could not be evicted just now: %s", blocked.Pod, blocked.Message)
				s.Notes = append(s.Notes, note)
			}
		}
	}
	if len(refusals) > 0 {
		return stopError{reason: "kubectl refuses the drain:\n" + strings.Join(slices.Compact(refusals), "\n")}
	}
	for _, pod := range d.evicted {
		p := permission{Verb: "delete", Resource: "pods", Namespace: pod.Namespace, Name: pod.Name}
		if !drain.Deletes() {
			p.Verb = "create"
			p.Subresource = "eviction"
		}
		d.evictionPermissions = append(d.evictionPermissions, p)
	}
	return nil
}
