package drill

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/kube"
)

// harm is something that the learner did, and that would hurt a cluster in use.
type harm struct {
	object harmedObject
	text   string
}

// harmedObject is an object as an audit log names it, or a file of a node.
type harmedObject struct{ group, resource, namespace, name, file string }

func harmedObjectOfTarget(t plan.Target) harmedObject {
	return harmedObject{group: t.Group, resource: t.Resource, namespace: t.Object.Namespace, name: t.Object.Name}
}

// harmTo returns the harm to an object of one of Kubernetes' own kinds.
func harmTo(object kube.Ref, text string) harm {
	resource, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: object.Kind})
	target := plan.Target{Object: object, Group: object.Group, Resource: resource.Resource}
	return harm{object: harmedObjectOfTarget(target), text: text}
}

// describeHarm returns the first harm to each object. So what both the log and the state show counts once.
func describeHarm(harms []harm) []string {
	var texts []string
	described := sets.New[harmedObject]()
	for _, h := range harms {
		if !described.Has(h.object) {
			texts = append(texts, h.text)
		}
		described.Insert(h.object)
	}
	return texts
}

// lastingHarm compares the cluster with its baseline: its rights, its safeguards, and in a lab its nodes' files.
func (s *session) lastingHarm(ctx context.Context) ([]harm, error) {
	if s.Baseline == nil {
		return nil, nil
	}
	now, err := s.copyCluster(ctx)
	if err != nil {
		return nil, err
	}
	harms := slices.Concat(
		s.Baseline.gainedRights(now.state.RBAC),
		s.Baseline.lostSafeguards(now.objects, s.Faults),
		s.changedSettings(ctx),
	)
	return harms, ctx.Err()
}

// editsOf returns the writes that faults have made to objects.
func editsOf(faults []*fault.Injection) []*plan.Edit {
	var edits []*plan.Edit
	for _, in := range faults {
		for _, backup := range in.Backups {
			if backup.Edit != nil {
				edits = append(edits, backup.Edit)
			}
		}
	}
	return edits
}
