package kubectl

import (
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/fakeapi"
)

// fakeCluster is an API server in memory, as a Cluster.
type fakeCluster struct {
	*fakeapi.Server
	t *testing.T
}

func (c fakeCluster) Dir() string { return c.t.TempDir() }

func newCluster(t *testing.T) fakeCluster {
	return fakeCluster{Server: fakeapi.New(t, "{kind: ConfigMap, metadata: {name: settings}}"), t: t}
}

// run runs a command line in the namespace shop, and returns when it has ended.
func (c fakeCluster) run(text, stdin string) change.Run {
	c.t.Helper()
	line := mustParse(c.t, text)
	line.Namespace = "shop"
	invocation, err := line.Load(c.t.Context(), strings.NewReader(stdin))
	if err != nil {
		c.t.Fatal(err)
	}
	run, err := NewChange(invocation, c).Start(c.t.Context())
	if err != nil {
		c.t.Fatal(err)
	}
	if err := run.Wait(c.t.Context()); err != nil {
		c.t.Fatal(err)
	}
	return run
}

func TestOnlyADeleteAsksForItsDeletions(t *testing.T) {
	settings := kube.KindConfigMap.Named("shop", "settings")
	const manifest = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}`
	for text, want := range map[string]bool{
		"delete configmap settings":             true,
		"replace --force --validate=false -f -": false,
	} {
		run := newCluster(t).run(text, manifest)
		record := run.Record()
		if record.Failure != "" || record.Running || !run.Poll().Removed {
			t.Errorf("%s: got the status %+v and the activity %+v", text, record.Status, run.Poll())
		}
		if got := record.AskedToDelete(settings); got != want {
			t.Errorf("%s: AskedToDelete is %t", text, got)
		}
	}
}

func TestAMistakeInTheLineIsAnErrorAndARefusalIsNot(t *testing.T) {
	for text, wantErr := range map[string]bool{
		"label configmap settings": true,
		"delete configmap missing": false,
		"delete gadget a":          false, // another cluster may have this kind
	} {
		run := newCluster(t).run(text, "")
		if err := run.Result().Err; run.Record().Failure == "" || (err != nil) != wantErr {
			t.Errorf("%s: got the failure %q and the error %v", text, run.Record().Failure, err)
		}
	}
}

func TestNoTextOfARunShowsTheValueOfASecret(t *testing.T) {
	const create = "create secret generic db --from-literal=a=canary"
	printed := newCluster(t).run(create+" -o yaml", "")

	refusing := newCluster(t)
	refusing.Before(func(q fakeapi.Request) error {
		if q.IsWrite() {
			return apierrors.NewBadRequest("canary is too short in " + q.Body)
		}
		return nil
	})
	refused := refusing.run(create, "")

	for want, run := range map[string]change.Run{"output withheld": printed, "is too short": refused} {
		result := run.Result()
		text := result.Command + "\n" + result.Output + run.Record().Failure
		if strings.Contains(text, "canary") || strings.Contains(text, "Y2FuYXJ5") || !strings.Contains(text, want) {
			t.Errorf("got\n%s\nwant %q and no value", text, want)
		}
	}
}
