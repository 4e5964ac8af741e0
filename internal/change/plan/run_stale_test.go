package plan

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
)

func TestCheckObject(t *testing.T) {
	const (
		before  = `{metadata: {uid: u, resourceVersion: "5", labels: {tier: a}}, data: {a: "1"}}`
		updated = `{metadata: {uid: u, labels: {tier: b}}, data: {a: "1"}}`
	)
	annotatedBy := func(manager string) string {
		return `{metadata: {uid: u, labels: {tier: a}, annotations: {note: x}, managedFields: [{manager: ` + manager +
			`, fieldsV1: {"f:metadata": {"f:annotations": {"f:note": {}, "f:other": {}}}}}]}, data: {a: "1"}}`
	}
	for name, c := range map[string]struct {
		before, after, now string
		namesVersion       bool
		want               string
	}{
		"unchanged":                        {before: before, after: updated, now: before},
		"created meanwhile":                {after: updated, now: before, want: "has been created"},
		"deleted meanwhile":                {before: before, after: updated, want: "has been deleted"},
		"another of that name":             {before: before, now: `{metadata: {uid: v}}`, want: "has been replaced"},
		"other content":                    {before: before, after: updated, now: `{metadata: {uid: u, labels: {tier: a}}}`, want: "at data.a"},
		"the same label":                   {before: before, after: updated, now: `{metadata: {uid: u}, data: {a: "1"}}`, want: "at metadata.labels.tier"},
		"an update beside an annotation":   {before: before, after: updated, now: annotatedBy("kubectl-annotate")},
		"a version that the user gave":     {before: before, after: updated, now: annotatedBy("operator"), namesVersion: true, want: "resourceVersion"},
		"a deletion after a new label":     {before: before, now: updated, want: "at metadata.labels.tier"},
		"a deletion after a person's note": {before: before, now: annotatedBy("kubectl-annotate"), want: "at metadata.annotations.note"},
		"a deletion after a controller's":  {before: before, now: annotatedBy("operator")},
	} {
		s := Step{Edit: Edit{Target: target("", "ConfigMap", "a"), Before: parse(t, c.before), After: parse(t, c.after)}, VersionGiven: c.namesVersion}
		err := s.checkObject(parse(t, c.now))
		if errors.Is(err, ErrStale) != (c.want != "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestEveryWriteIsPinned(t *testing.T) {
	const now = `metadata: {uid: u, resourceVersion: "7"}`
	apply := Step{Method: http.MethodPatch, ContentType: string(types.ApplyPatchType), Body: []byte(`{}`)}
	for name, c := range map[string]struct {
		step      Step
		now, want string
	}{
		"a deletion":            {Step{Method: http.MethodDelete}, now, `{"preconditions":{"resourceVersion":"7"}}`},
		"a JSON patch":          {Step{Method: http.MethodPatch, Body: []byte(`[]`)}, now, `[{"op":"add","path":"/metadata/resourceVersion","value":"7"}]`},
		"an apply that updates": {apply, now, `{"metadata":{"resourceVersion":"7","uid":"u"}}`},
		"an apply that creates": {apply, "", `{"metadata":{"resourceVersion":"1"}}`},
	} {
		pinned, err := c.step.pinnedTo(parse(t, c.now))
		if err != nil || string(pinned.Body) != c.want {
			t.Errorf("%s: got %s and %v, want %s", name, pinned.Body, err, c.want)
		}
	}
}
