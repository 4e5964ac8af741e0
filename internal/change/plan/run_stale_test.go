package plan

import (
	"errors"
	"net/http"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kubedry/kubedry/internal/kube"
)

func TestCheckObject(t *testing.T) {
	const (
		before  = `{metadata: {uid: u, resourceVersion: "5", labels: {tier: a}}, data: {a: "1"}}`
		updated = `{metadata: {uid: u, labels: {tier: b}}, data: {a: "1"}}`
		noData  = `{metadata: {uid: u, labels: {tier: a}}}`
		noLabel = `{metadata: {uid: u}, data: {a: "1"}}`
	)
	annotatedBy := func(manager string) string {
		return `{metadata: {uid: u, labels: {tier: a}, annotations: {note: x}, managedFields: [{manager: ` + manager +
			`, fieldsV1: {"f:metadata": {"f:annotations": {"f:note": {}, "f:other": {}}}}}]}, data: {a: "1"}}`
	}
	byUser, byOperator := annotatedBy("kubectl-annotate"), annotatedBy("operator")
	for name, c := range map[string]struct {
		before, after, now string
		versionGiven       bool
		want               string
	}{
		"unchanged":                       {before, updated, before, false, ""},
		"created meanwhile":               {"", updated, before, false, "has been created"},
		"deleted meanwhile":               {before, updated, "", false, "has been deleted"},
		"another of that name":            {before, "", `{metadata: {uid: v}}`, false, "has been replaced"},
		"other content":                   {before, updated, noData, false, "at data.a"},
		"the same label":                  {before, updated, noLabel, false, "at metadata.labels.tier"},
		"an update beside an annotation":  {before, updated, byUser, false, ""},
		"a version that the user gave":    {before, updated, byOperator, true, "resourceVersion"},
		"a deletion after a new label":    {before, "", updated, false, "at metadata.labels.tier"},
		"a deletion after a user's note":  {before, "", byUser, false, "at metadata.annotations.note"},
		"a deletion after a controller's": {before, "", byOperator, false, ""},
	} {
		t.Run(name, func(t *testing.T) {
			edit := Edit{Target: target(kube.KindConfigMap, "a"), Before: parse(t, c.before), After: parse(t, c.after)}
			err := Step{Edit: edit, VersionGiven: c.versionGiven}.checkObject(parse(t, c.now))
			wantError(t, err, c.want)
			if err != nil && !errors.Is(err, ErrStale) {
				t.Errorf("%v is not ErrStale", err)
			}
		})
	}
}

func TestEveryWriteIsPinned(t *testing.T) {
	const now = `metadata: {uid: u, resourceVersion: "7"}`
	jsonPatch := Step{Method: http.MethodPatch, Body: []byte(`[]`)}
	apply := Step{Method: http.MethodPatch, ContentType: string(types.ApplyPatchType), Body: []byte(`{}`)}
	for name, c := range map[string]struct {
		step      Step
		now, want string
	}{
		"a deletion":            {Step{Method: http.MethodDelete}, now, `{"preconditions":{"resourceVersion":"7"}}`},
		"a JSON patch":          {jsonPatch, now, `[{"op":"add","path":"/metadata/resourceVersion","value":"7"}]`},
		"an apply that updates": {apply, now, `{"metadata":{"resourceVersion":"7","uid":"u"}}`},
		"an apply that creates": {apply, "", `{"metadata":{"resourceVersion":"1"}}`},
	} {
		pinned, err := c.step.pinnedTo(parse(t, c.now))
		if err != nil || string(pinned.Body) != c.want {
			t.Errorf("%s: got %s and %v, want %s", name, pinned.Body, err, c.want)
		}
	}
}
