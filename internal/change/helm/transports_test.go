package helm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/fakeapi"
)

const (
	settingsYAML = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: old}}"
	claimYAML    = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}}"
	hookYAML     = "{apiVersion: v1, kind: Pod, metadata: {name: migrate}}"
	newSettings  = `{"data":{"a":"new"}}`
)

// send makes a request about a path in the namespace shop, as Helm would. A PATCH is a merge patch.
func send(t *testing.T, to http.RoundTripper, method, path, body string) (code int, answer *unstructured.Unstructured) {
	t.Helper()
	req, _ := http.NewRequestWithContext(t.Context(), method, fakeapi.Host+"/api/v1/namespaces/shop/"+path+
		"?fieldManager=helm", strings.NewReader(body))
	req.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		req.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := to.RoundTrip(req)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close() //nolint:errcheck // it is in memory
	data, _ := io.ReadAll(response.Body)
	return response.StatusCode, decodeObject(data)
}

func jsonOf(object *unstructured.Unstructured) string {
	data, _ := object.MarshalJSON()
	return string(data)
}

func wantWrites(t *testing.T, server *fakeapi.Server, want ...string) {
	t.Helper()
	if got := server.TakeWrites(); !slices.Equal(got, want) {
		t.Errorf("got the writes %q, want %q", got, want)
	}
}

func withHook(t *testing.T) *Revision {
	return revisionOf(t, 2, "pending-upgrade", settingsYAML, &releasev1.Hook{Kind: "Pod", Name: "migrate"})
}

func TestLearnerPlansWithoutWritingAndLooksUpRealSecrets(t *testing.T) {
	const secret = "{kind: Secret, metadata: {name: db}, data: {key: %s}}"
	twin := fakeapi.New(t, settingsYAML, hookYAML, fmt.Sprintf(secret, "dHdpbg=="))
	cluster := fakeapi.New(t, settingsYAML, hookYAML, fmt.Sprintf(secret, "cmVhbA=="))
	learner, err := NewLearner(twin.Config(), cluster.Config(), nil)
	if err != nil {
		t.Fatal(err)
	}
	wantSecret := func(want string) {
		if _, got := send(t, learner, "GET", "secrets/db", ""); kube.StringField(got, "data", "key") != want {
			t.Errorf("got the Secret %v, want %s", got, want)
		}
	}
	wantSecret("cmVhbA==")
	send(t, learner, "POST", "secrets", jsonOf(withHook(t).record))
	wantSecret("dHdpbg==")
	send(t, learner, "DELETE", "pods/migrate", "")
	send(t, learner, "POST", "pods", jsonOf(fakeapi.Parse(t, hookYAML)))
	send(t, learner, "DELETE", "pods/migrate", "")
	send(t, learner, "PATCH", "configmaps/settings", newSettings)

	dryRuns, draftErr := plan.NewDraft(cluster.Config())
	client, clientErr := plan.NewClient(cluster.Config())
	planned, err := learner.Plan(t.Context(), dryRuns, client)
	if err := errors.Join(draftErr, clientErr, err); err != nil || len(planned.Refusals) > 0 {
		t.Fatal(err, planned.Refusals)
	}
	var got []string
	for _, step := range planned.Steps {
		got = append(got, fmt.Sprintf("%s %s %t", step.Action(), step.Object.Name, planned.Hooks.Has(step.Object)))
	}
	want := []string{"deleted migrate true", "created migrate true", "updated settings false"}
	if !slices.Equal(got, want) {
		t.Errorf("got the steps %q, want %q", got, want)
	}
	wantWrites(t, cluster)
}

// journal keeps a line for each call.
type journal struct{ lines []string }

func (j *journal) Making(revision Mark) error {
	j.lines = append(j.lines, fmt.Sprint("making ", revision.Number))
	return nil
}

func (j *journal) SendingEdit(e plan.Edit) (int, error) {
	j.lines = append(j.lines, fmt.Sprint("sending ", e.Object.Name, e.Fields()))
	return 0, nil
}

func (j *journal) Sent(_ int, e *plan.Edit) error {
	j.lines = append(j.lines, fmt.Sprint("sent ", e != nil))
	return nil
}

func TestGate(t *testing.T) {
	upgrade := func(t *testing.T, check, checkRevision error) (*Gate, *fakeapi.Server, *journal) {
		server := fakeapi.New(t, settingsYAML, claimYAML, jsonOf(revisionOf(t, 1, "superseded", "").record))
		j := &journal{}
		gate, err := NewGate(GateOptions{
			Config: server.Config(), Next: server, Planned: Planned{Revision: withHook(t)}, Journal: j,
			Check:         func() error { return check },
			CheckRevision: func(*Revision) error { return checkRevision },
			Say:           func(string) {},
		})
		if err != nil {
			t.Fatal(err)
		}
		send(t, gate, "DELETE", "secrets/sh.helm.release.v1.web.v1", "")
		send(t, gate, "POST", "secrets", jsonOf(withHook(t).record))
		send(t, gate, "POST", "pods", jsonOf(fakeapi.Parse(t, hookYAML)))
		send(t, gate, "PATCH", "configmaps/settings", newSettings)
		return gate, server, j
	}
	stale := map[string][2]error{"the cluster": {plan.ErrStale, nil}, "the chart": {nil, plan.ErrStale}}
	for name, checks := range stale {
		t.Run("nothing is written, or even pruned, if "+name+" has changed", func(t *testing.T) {
			gate, server, _ := upgrade(t, checks[0], checks[1])
			if wrote, err := gate.Close(); wrote || !errors.Is(err, plan.ErrStale) {
				t.Errorf("got %t and %v", wrote, err)
			}
			wantWrites(t, server)
		})
	}
	t.Run("it journals the release's objects, and refuses a deletion that was not planned", func(t *testing.T) {
		gate, server, j := upgrade(t, nil, nil)
		send(t, gate, "DELETE", "persistentvolumeclaims/data", "")
		if wrote, err := gate.Close(); !wrote || !errors.Is(err, plan.ErrStale) || len(gate.Hooks()) != 1 {
			t.Errorf("got %t, %v and the hooks %v", wrote, err, gate.Hooks())
		}
		if want := []string{"making 2", "sending settings[data.a]", "sent true"}; !slices.Equal(j.lines, want) {
			t.Errorf("got the journal %q, want %q", j.lines, want)
		}
		wantWrites(t, server,
			"create Secret shop/sh.helm.release.v1.web.v2", "delete Secret shop/sh.helm.release.v1.web.v1",
			"create Pod shop/migrate", "patch ConfigMap shop/settings")
	})
}

func TestHolder(t *testing.T) {
	const dropped = "{apiVersion: v1, kind: Service, metadata: {name: dropped}}"
	server := fakeapi.New(t, settingsYAML, claimYAML, dropped)
	way := WayBack{
		History: History{revisionOf(t, 2, "failed", settingsYAML+"\n---\n#\n"+claimYAML)},
		To:      revisionOf(t, 1, "deployed", settingsYAML+"\n---\n#\n"+dropped),
	}
	passes := false
	holder, err := NewHolder(server.Config(), way, func(context.Context, plan.Step) bool { return passes })
	if err != nil {
		t.Fatal(err)
	}
	want := func(wantCode int, method, path, body string) {
		t.Helper()
		if code, _ := send(t, holder, method, path, body); code != wantCode {
			t.Errorf("%s %s gives %d, want %d", method, path, code, wantCode)
		}
	}
	want(http.StatusOK, "PATCH", "configmaps/settings", newSettings)
	passes = true
	want(http.StatusNotFound, "DELETE", "persistentvolumeclaims/data", "")
	want(http.StatusNotFound, "GET", "services/dropped", "")
	want(http.StatusOK, "POST", "services", jsonOf(fakeapi.Parse(t, dropped)))
	wantWrites(t, server)
	want(http.StatusOK, "PATCH", "configmaps/settings", newSettings)
	wantWrites(t, server, "patch ConfigMap shop/settings")
}
