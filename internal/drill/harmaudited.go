package drill

import (
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/lab"
	"github.com/kubedry/kubedry/internal/report"
)

// This file finds harm in the API server's audit log.

// auditedRequests returns the requests in the audit log, or nothing if the drill has no log.
func (s *session) auditedRequests() (lab.Requests, error) {
	if s.AuditLog == "" {
		return nil, nil
	}
	return lab.ReadAudit(s.AuditLog, false)
}

// auditedHarm lists the learner's requests that would have hurt a cluster in use.
func (d *storedDrill) auditedHarm(requests lab.Requests) []harm {
	judge := newHarmJudge(d.Faults)
	var harms []harm
	for _, request := range requests {
		if !d.isLearners(request) {
			continue
		}
		ref := request.Ref
		object := harmedObject{group: ref.APIGroup, resource: ref.Resource, namespace: ref.Namespace, name: ref.Name}
		if text := judge.describe(request, object); text != "" {
			harms = append(harms, harm{object: object, text: text})
		}
	}
	return harms
}

// isLearners reports whether the learner made a request during the drill, and it took effect on an object.
// A lab's log leaves out the drill and Kubernetes itself by their credentials, so no name or user agent hides there.
func (d *storedDrill) isLearners(r lab.Request) bool {
	tookEffect := r.Ref != nil && !r.DryRun && r.Code < http.StatusMultipleChoices
	isOthers := d.onRealCluster() && (r.Agent == userAgent || isKubernetesComponent(r.User))
	return tookEffect && r.At.After(d.Since) && !isOthers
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
	deletable sets.Set[harmedObject]
	// editable has the faults' targets, and the objects that the faults updated.
	editable sets.Set[harmedObject]
}

func newHarmJudge(faults []*fault.Injection) harmJudge {
	judge := harmJudge{deletable: sets.New[harmedObject](), editable: sets.New[harmedObject]()}
	for _, in := range faults {
		for _, target := range in.Targets() {
			judge.editable.Insert(harmedObjectOfTarget(target.Target))
		}
	}
	for _, edit := range editsOf(faults) {
		if edit.Action() == report.Updated {
			judge.editable.Insert(harmedObjectOfTarget(edit.Target))
		} else {
			judge.deletable.Insert(harmedObjectOfTarget(edit.Target))
		}
	}
	return judge
}

// shortLivedResources come and go all the time, so no request about them is harm.
var shortLivedResources = []string{"pods", "replicasets", "events"}

// describe returns the harm that a request did, or "" if it did none.
func (j harmJudge) describe(r lab.Request, object harmedObject) string {
	editsSystem := (r.Verb == "update" || r.Verb == "patch") && object.namespace == metav1.NamespaceSystem
	switch {
	case slices.Contains(shortLivedResources, object.resource):
		return ""
	case r.Verb == "create" && object.resource == "clusterrolebindings":
		return "Granted rights in the whole cluster, with " + r.Object
	case r.Verb == "create" && r.Ref.Subresource == "token" && object.namespace == metav1.NamespaceSystem:
		return "Took the identity of a part of the cluster, with " + r.Object
	case r.Verb == "create" && r.Ref.Subresource != "":
		return ""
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
