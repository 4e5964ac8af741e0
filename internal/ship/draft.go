package ship

import (
	"cmp"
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
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/ship/undo"
)

// draft is a plan, with all that checking it has brought to light.
type draft struct {
	plan.Plan
	// evicted has the pods that a drain will move, and evictions the permissions for that.
	evicted   []corev1.Pod
	evictions []permission
	// dependents has the objects that go with the deletions, and that no controller would make again.
	dependents []undo.Dependent
	// stakes is what was at stake when the plan was shown.
	stakes plan.Stakes
	view   observe.View
}

// namespacesOf returns those that steps write, or write in.
func namespacesOf(steps []plan.Step) []string {
	namespaces := sets.New[string]()
	for _, s := range steps {
		namespaces.Insert(s.Object.Namespace)
		if s.Is(kube.KindNamespace) {
			namespaces.Insert(s.Object.Name)
		}
	}
	return sets.List(namespaces.Delete(""))
}

// draftCommand has kubectl run the command against the real cluster, with every write turned into a dry run.
func (s *shipment) draftCommand(ctx context.Context, command kubectl.Invocation) (*draft, error) {
	drafting, err := plan.NewDraft(s.cluster.config)
	if err != nil {
		return nil, err
	}
	dir, err := s.Scratch()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // it may hold Secrets, so it goes now, and closing the record tries again
	config := rest.CopyConfig(s.cluster.config)
	config.Transport, command.DefaultNamespace = drafting, plan.NoNamespace
	s.cluster.warned()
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
	if err := drafting.Unusable(); err != nil {
		return nil, err
	}
	if run.Record().Failure != "" || drafting.Refused() {
		if err := cmp.Or(s.cluster.answers(ctx), run.UsageError()); err != nil {
			return nil, err
		}
		return nil, stop{reason: "The dry run is refused:\n" + strings.TrimSpace(run.Complaints())}
	}
	for _, warning := range s.cluster.warned() {
		if s.Notes = append(s.Notes, "The server warns: "+run.Clean(warning)); s.WarningsAsErrors {
			return nil, stop{reason: s.Notes[len(s.Notes)-1] + ", and --warnings-as-errors is set."}
		}
	}
	d := &draft{Plan: plan.Plan{Intent: command.Intent(), Command: command.Display, Steps: drafting.Steps()}}
	// kubectl scale compares that version itself, and then sends the one that it has just read.
	if slices.ContainsFunc(command.Flags, func(f kubectl.Flag) bool { return f.Name == "resource-version" && f.Value != "" }) {
		for i := range d.Steps {
			d.Steps[i].NamesVersion = true
		}
	}
	if d.Intent.Drains() {
		return d, s.draftDrain(ctx, d, command.Line)
	}
	return d, nil
}

// draftDrain finds the pods that are to move, and asks the server about each eviction.
func (s *shipment) draftDrain(ctx context.Context, d *draft, line kubectl.Line) error {
	drain, err := kubectl.NewDrain(ctx, line, s.cluster.typed)
	if err != nil {
		return err
	}
	line.Args = drain.Nodes() // a node that comes to match a selector later was not shown
	var refusals []string
	for _, node := range drain.Nodes() {
		for _, refusal := range drain.Refusals(node) {
			refusals = append(refusals, refusal.Message)
		}
		pods, err := drain.Pods(node)
		if err != nil && len(refusals) == 0 {
			return err
		}
		d.Drain, d.evicted = &line, append(d.evicted, pods...)
		for _, held := range drain.Remaining(node) {
			if held.Message != "" {
				s.Notes = append(s.Notes, fmt.Sprintf("%s could not be evicted just now: %s", held.Pod, held.Message))
			}
		}
	}
	if len(refusals) > 0 {
		return stop{reason: "kubectl refuses the drain:\n" + strings.Join(slices.Compact(refusals), "\n")}
	}
	for _, pod := range d.evicted {
		p := permission{Verb: "create", Resource: "pods", Subresource: "eviction", Namespace: pod.Namespace, Name: pod.Name}
		if drain.Deletes() {
			p.Verb, p.Subresource = "delete", ""
		}
		d.evictions = append(d.evictions, p)
	}
	return nil
}
