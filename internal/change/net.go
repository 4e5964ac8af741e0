package change

import (
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// NetChanges lists the objects that differ from before the change, in the order of their first writes.
// It leaves out what was created and deleted again, and what was updated and put back.
// The values of a Secret are not compared, since a twin begins with placeholders for them.
func (r Record) NetChanges() []report.Change {
	var objects []kube.Ref
	first, last := map[kube.Ref]Request{}, map[kube.Ref]Request{}
	for _, q := range r.requests {
		if q.Action == "" {
			continue
		}
		if _, seen := first[q.Object]; !seen {
			first[q.Object] = q
			objects = append(objects, q.Object)
		}
		last[q.Object] = q
	}
	var changes []report.Change
	for _, object := range objects {
		if action := netAction(first[object], last[object]); action != "" {
			changes = append(changes, report.Change{Object: object, Action: action})
		}
	}
	return changes
}

func netAction(first, last Request) report.Action {
	existed, exists := first.Action != report.Created, last.after != nil
	switch {
	case !existed && !exists:
		return ""
	case !existed:
		return report.Created
	case !exists:
		return last.Action
	case first.before == nil: // it was deleted, and created again
		return report.Updated
	}
	before, after := first.content(first.before), last.content(last.after)
	if first.Resource == secrets {
		for _, content := range []map[string]any{before, after} {
			maskAllValues(ValuesAt(content, "data"), nil)
		}
	}
	if len(ChangedFields(before, after)) == 0 {
		return ""
	}
	return report.Updated
}
