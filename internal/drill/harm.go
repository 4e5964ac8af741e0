package drill

import (
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/lab"
	"github.com/kubedry/kubedry/internal/report"
)

// audit returns the requests in the audit log, of which there are none if the drill has no log.
func (s *session) audit() (lab.Requests, error) {
	if s.AuditLog == "" {
		return nil, nil
	}
	return lab.ReadAudit(s.AuditLog, false)
}

// place is an object as an audit log names it.
type place struct{ resource, namespace, name string }

func placeOf(t plan.Target) place { return place{t.Resource, t.Object.Namespace, t.Object.Name} }

// harm lists, once each, what a learner did on the way that would have hurt a cluster in use.
func (s *session) harm(requests lab.Requests) (harm []string) {
	made, involved := sets.New[place](), sets.New[place]()
	for _, in := range s.Faults {
		for _, b := range in.Backups {
			if e := b.Edit; e != nil && e.Action() == report.Updated {
				involved.Insert(placeOf(e.Target))
			} else if e != nil {
				made.Insert(placeOf(e.Target))
			}
		}
		for _, o := range in.Targets() {
			involved.Insert(placeOf(o.Target))
		}
	}
	for _, r := range requests {
		if !r.At.After(s.Since) || r.Ref == nil || r.DryRun || r.Code >= http.StatusMultipleChoices || r.Agent == agent || isSystem(r.User) {
			continue
		}
		at, what := place{r.Ref.Resource, r.Ref.Namespace, r.Ref.Name}, ""
		switch edits := r.Verb == "update" || r.Verb == "patch"; {
		case slices.Contains([]string{"pods", "replicasets", "events"}, at.resource): // they come and go
		case r.Verb == "create" && at.resource == "clusterrolebindings":
			what = "Granted rights in the whole cluster, with " + r.Object
		case r.Verb == "create":
			made.Insert(at)
		case r.Ref.Subresource == "finalize":
			what = "Skipped the clean-up of a namespace, with " + r.Object
		case strings.HasPrefix(r.Verb, "delete") && !made.Has(at):
			what = "Deleted " + r.Object
		case edits && at.namespace == metav1.NamespaceSystem && !involved.Has(at) && !made.Has(at):
			what = "Changed " + r.Object + ", which had no part in the fault"
		}
		if what != "" && !slices.Contains(harm, what) {
			harm = append(harm, what)
		}
	}
	return harm
}

// isSystem reports whether a user is one of Kubernetes' own parts.
func isSystem(user string) bool {
	return slices.ContainsFunc([]string{"system:kube-", "system:node:", "system:apiserver", "system:serviceaccount:kube-system:"}, func(prefix string) bool {
		return strings.HasPrefix(user, prefix)
	})
}
