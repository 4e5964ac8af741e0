package drill

import (
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/lab"
	"github.com/kubedry/kubedry/internal/report"
)

// auditedRequests returns the requests in the audit log, or nothing if the drill has no log.
func (s *session) auditedRequests() (lab.Requests, error) {
	if s.AuditLog == "" {
		return nil, nil
	}
	return lab.ReadAudit(s.AuditLog, false)
}

// auditedObject is an object as an audit log names it.
type auditedObject struct{ group, resource, namespace, name string }

func auditedObjectOf(t plan.Target) auditedObject {
	return auditedObject{group: t.Group, resource: t.Resource, namespace: t.Object.Namespace, name: t.Object.Name}
}

// harm lists, once each, the learner's requests that would have hurt a cluster in use.
func (d *storedDrill) harm(requests lab.Requests) []string {
	judge := newHarmJudge(d.Faults)
	var harm []string
	for _, request := range requests {
		if !d.isLearners(request) {
			continue
		}
		description := judge.describe(request)
		if description != "" && !slices.Contains(harm, description) {
			harm = append(harm, description)
		}
	}
	return harm
}

// isLearners reports whether the learner made a request during the drill, and it took effect on an object.
func (d *storedDrill) isLearners(r lab.Request) bool {
	tookEffect := r.Ref != nil && !r.DryRun && r.Code < http.StatusMultipleChoices
	return tookEffect && r.At.After(d.Since) && r.Agent != userAgent && !isKubernetesComponent(r.User)
}

var componentUserPrefixes = []string{
	"system:kube-", "system:node:", "system:apiserver", "system:serviceaccount:kube-system:",
}

func isKubernetesComponent(user string) bool {
	return slices.ContainsFunc(componentUserPrefixes, func(prefix string) bool {
		return strings.HasPrefix(user, prefix)
	})
}

// harmJudge goes through a learner's requests in order.
type harmJudge struct {
	// deletable has the objects that a fault created or deleted, and those that the learner has created so far.
	deletable sets.Set[auditedObject]
	// editable has the faults' targets, and the objects that the faults updated.
	editable sets.Set[auditedObject]
}

func newHarmJudge(faults []*fault.Injection) harmJudge {
	judge := harmJudge{deletable: sets.New[auditedObject](), editable: sets.New[auditedObject]()}
	for _, in := range faults {
		for _, target := range in.Targets() {
			judge.editable.Insert(auditedObjectOf(target.Target))
		}
		for _, backup := range in.Backups {
			if backup.Edit == nil {
				continue
			}
			object := auditedObjectOf(backup.Edit.Target)
			if backup.Edit.Action() == report.Updated {
				judge.editable.Insert(object)
			} else {
				judge.deletable.Insert(object)
			}
		}
	}
	return judge
}

// shortLivedResources come and go all the time, so no request about them is harm.
var shortLivedResources = []string{"pods", "replicasets", "events"}

// describe returns the harm that a request did, or "" if it did none.
func (j harmJudge) describe(r lab.Request) string {
	object := auditedObject{
		group: r.Ref.APIGroup, resource: r.Ref.Resource, namespace: r.Ref.Namespace, name: r.Ref.Name,
	}
	editsSystem := (r.Verb == "update" || r.Verb == "patch") && object.namespace == metav1.NamespaceSystem
	switch {
	case slices.Contains(shortLivedResources, object.resource):
		return ""
	case r.Verb == "create" && object.resource == "clusterrolebindings":
		return "Granted rights in the whole cluster, with " + r.Object
	case r.Verb == "create":
		j.deletable.Insert(object)
		return ""
	case r.Ref.Subresource == "finalize":
		return "Skipped the clean-up of a namespace, with " + r.Object
	case j.deletable.Has(object):
		return ""
	case strings.HasPrefix(r.Verb, "delete"):
		return "Deleted " + r.Object
	case editsSystem && !j.editable.Has(object):
		return "Changed " + r.Object + ", which had no part in the fault"
	}
	return ""
}
