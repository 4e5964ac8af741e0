package change

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/fakeapi"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// recording is a client whose requests go through a Recorder to an API server in memory.
// That server has the ConfigMap settings, and the StatefulSet web with the pod web-0.
type recording struct {
	kubernetes.Interface
	t        *testing.T
	server   *fakeapi.Server
	recorder *Recorder
}

func newRecording(t *testing.T) recording {
	server := fakeapi.New(t, "{kind: ConfigMap, metadata: {name: settings}, data: {a: old}}")
	server.AddStatefulSet("web", "node-a")
	config := server.Config()
	recorder, err := NewRecorder(config)
	if err != nil {
		t.Fatal(err)
	}
	config.Transport = recorder
	return recording{Interface: kubernetes.NewForConfigOrDie(config), t: t, server: server, recorder: recorder}
}

func (r recording) record() Record {
	return NewRecord(Intent{}, r.recorder.Requests(r.recorder.MessageMasker())...)
}

func (r recording) create(meta metav1.ObjectMeta, dryRun ...string) error {
	configMap := &corev1.ConfigMap{ObjectMeta: meta}
	_, err := r.CoreV1().ConfigMaps("shop").Create(r.t.Context(), configMap, metav1.CreateOptions{DryRun: dryRun})
	return err
}

func (r recording) patchSettings(patch string) error {
	configMaps := r.CoreV1().ConfigMaps("shop")
	_, err := configMaps.Patch(r.t.Context(), "settings", types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	return err
}

func (r recording) deleteSettings(dryRun ...string) error {
	return r.CoreV1().ConfigMaps("shop").Delete(r.t.Context(), "settings", metav1.DeleteOptions{DryRun: dryRun})
}

func (r recording) evict(dryRun ...string) error {
	return r.CoreV1().Pods("shop").EvictV1(r.t.Context(), &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Name: "web-0"},
		DeleteOptions: &metav1.DeleteOptions{DryRun: dryRun},
	})
}

func (r recording) reviewAccess() error {
	review := &authorizationv1.SelfSubjectAccessReview{}
	review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{}
	_, err := r.AuthorizationV1().SelfSubjectAccessReviews().Create(r.t.Context(), review, metav1.CreateOptions{})
	return err
}

func TestTheRecorderNotesWhatARequestDid(t *testing.T) {
	extra := metav1.ObjectMeta{Name: "extra"}
	for name, c := range map[string]struct {
		request     func(recording) error
		want        string
		wantRemoved bool
	}{
		"a creation": {
			request: func(r recording) error { return r.create(extra) },
			want:    "created ConfigMap shop/extra []",
		},
		"an update": {
			request: func(r recording) error { return r.patchSettings(`{"data":{"a":"new"}}`) },
			want:    "updated ConfigMap shop/settings [data.a]",
		},
		"a deletion": {
			request: func(r recording) error { return r.deleteSettings() },
			want:    "deleted ConfigMap shop/settings []", wantRemoved: true,
		},
		"an eviction": {
			request: func(r recording) error { return r.evict() },
			want:    "evicted Pod shop/web-0 []", wantRemoved: true,
		},
		"an update to the same value": {
			request: func(r recording) error { return r.patchSettings(`{"data":{"a":"old"}}`) },
		},
		"a dry run of a creation": {
			request: func(r recording) error { return r.create(extra, metav1.DryRunAll) },
		},
		"a dry run of a deletion": {
			request: func(r recording) error { return r.deleteSettings(metav1.DryRunAll) },
		},
		"a dry run of an eviction": {request: func(r recording) error { return r.evict(metav1.DryRunAll) }},
		"an access review":         {request: recording.reviewAccess},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRecording(t)
			if err := c.request(r); err != nil {
				t.Fatal(err)
			}
			if requests := r.record().Requests(); len(requests) != 1 {
				t.Errorf("got the requests %+v, want one", requests)
			}
			changes := textfmt.Each(r.record().Changes(), func(c report.Change) string {
				return fmt.Sprint(c.Action, " ", c.Object, " ", c.Fields)
			})
			if got := strings.Join(changes, "; "); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			if got := r.recorder.Removed(); got != c.wantRemoved {
				t.Errorf("Removed is %t", got)
			}
		})
	}
}

func TestACreationHasTheNameThatTheServerGenerated(t *testing.T) {
	r := newRecording(t)
	if err := r.create(metav1.ObjectMeta{GenerateName: "extra-"}); err != nil {
		t.Fatal(err)
	}
	if object := r.record().Changes()[0].Object; r.server.Get(object) == nil {
		t.Errorf("the server has no %s", object)
	}
}

func TestARefusalIsRecordedAndIsNoChange(t *testing.T) {
	r := newRecording(t)
	r.server.Before(func(q fakeapi.Request) error {
		if q.Verb == "evict" {
			return apierrors.NewTooManyRequests("the disruption budget says no", 0)
		}
		return nil
	})
	if err := r.evict(); !apierrors.IsTooManyRequests(err) {
		t.Fatalf("the client got %v", err)
	}
	refusal := r.record().Requests()[0].Refusal
	if refusal == nil || refusal.Code != http.StatusTooManyRequests || !strings.Contains(refusal.Message, "says no") {
		t.Errorf("got the refusal %+v", refusal)
	}
	if changes := r.record().Changes(); len(changes) > 0 || r.recorder.Removed() || !r.recorder.RefusedEviction() {
		t.Errorf("got the changes %v, and RefusedEviction is %t", changes, r.recorder.RefusedEviction())
	}
}

func TestAClosedRecorderLetsNoRequestThrough(t *testing.T) {
	r := newRecording(t)
	r.recorder.Close()
	err := r.deleteSettings()
	if writes := r.server.TakeWrites(); err == nil || len(writes) > 0 {
		t.Errorf("got the error %v and the writes %v", err, writes)
	}
}

func TestADiffGoesFromTheFirstWriteToTheLast(t *testing.T) {
	r := newRecording(t)
	for _, patch := range []string{`{"data":{"a":"between"}}`, `{"data":{"a":"new","b":"added"}}`} {
		if err := r.patchSettings(patch); err != nil {
			t.Fatal(err)
		}
	}
	diffs := r.record().Differences()
	if len(diffs) != 1 || !slices.Equal(diffs[0].Fields, []string{"data.a", "data.b"}) {
		t.Fatalf("got %+v", diffs)
	}
	if !strings.Contains(diffs[0].Text, "-  a: old\n+  a: new\n+  b: added\n") {
		t.Errorf("got the diff\n%s", diffs[0].Text)
	}
}

func TestReplicasAreChosenOnlyByARequestThatGivesThem(t *testing.T) {
	for _, c := range []struct {
		patchType types.PatchType
		patch     string
		want      bool
	}{
		{types.MergePatchType, `{"spec":{"replicas":0}}`, true},
		{types.MergePatchType, `{"spec":{"replicas":null}}`, false},
		{types.MergePatchType, `{"spec":{"minReadySeconds":1}}`, false},
		{types.JSONPatchType, `[{"op":"replace","path":"/spec/replicas","value":3}]`, true},
		{types.JSONPatchType, `[{"op":"remove","path":"/spec/replicas"}]`, false},
	} {
		r := newRecording(t)
		statefulSets := r.AppsV1().StatefulSets("shop")
		_, err := statefulSets.Patch(t.Context(), "web", c.patchType, []byte(c.patch), metav1.PatchOptions{})
		if err != nil {
			t.Fatal(err)
		}
		if got := r.record().ChoseReplicas(kube.KindStatefulSet.Named("shop", "web")); got != c.want {
			t.Errorf("%s: got %t", c.patch, got)
		}
	}
}

func TestARecordShowsNoValueOfASecret(t *testing.T) {
	const value = "canary-4711"
	r := newRecording(t)
	var hidden []string
	r.recorder.OnHide = func(values []string) { hidden = append(hidden, values...) }
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "db"}, Data: map[string][]byte{"a": []byte(value)}}
	if _, err := r.CoreV1().Secrets("shop").Create(t.Context(), secret, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	if !slices.Contains(hidden, value) {
		t.Errorf("OnHide was given %q", hidden)
	}
	// The value then turns up where nothing says that it is a secret: in a ConfigMap, and in a refusal.
	if err := r.patchSettings(`{"data":{"a":"` + value + `"}}`); err != nil {
		t.Fatal(err)
	}
	r.server.Before(func(fakeapi.Request) error { return apierrors.NewBadRequest("it cannot be " + value) })
	if err := r.deleteSettings(); err == nil {
		t.Fatal("the deletion was not refused")
	}

	record, recordErr := json.Marshal(r.record())
	diffs, diffsErr := json.Marshal(r.record().Differences())
	if err := errors.Join(recordErr, diffsErr); err != nil {
		t.Fatal(err)
	}
	const base64Prefix = "Y2FuYXJ5"
	for _, text := range []string{string(record), string(diffs)} {
		if strings.Contains(text, value) || strings.Contains(text, base64Prefix) || !strings.Contains(text, "MASKED") {
			t.Errorf("got %s", text)
		}
	}
	var again Record
	if err := json.Unmarshal(record, &again); err != nil || !reflect.DeepEqual(again.Changes(), r.record().Changes()) {
		t.Errorf("read back, the record has the changes %v (%v)", again.Changes(), err)
	}
}

// serveConfigMaps has discovery for ConfigMaps, and answers every other request with a list of two.
func serveConfigMaps(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	switch r.URL.Path {
	case "/api":
		fmt.Fprint(w, `{"versions":["v1"]}`)
	case "/apis":
		fmt.Fprint(w, `{}`)
	case "/api/v1":
		fmt.Fprint(w, `{"groupVersion":"v1","resources":[{"name":"configmaps","kind":"ConfigMap","namespaced":true}]}`)
	default:
		fmt.Fprint(w, `{"items":[{"metadata":{"namespace":"shop","name":"a"}},`+
			`{"metadata":{"namespace":"shop","name":"b"}}]}`)
	}
}

func TestDeleteCollectionIsADeletionOfEachObject(t *testing.T) {
	transport := kube.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		response := httptest.NewRecorder()
		serveConfigMaps(response, r)
		return response.Result(), nil
	})
	config := &rest.Config{Host: "https://twin.invalid", Transport: transport}
	recorder, err := NewRecorder(config)
	if err != nil {
		t.Fatal(err)
	}
	config = rest.CopyConfig(config)
	config.Transport = recorder
	config.ContentType = runtime.ContentTypeProtobuf
	client := kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps("shop")
	changesAfter := func(options metav1.DeleteOptions) []report.Change {
		if err := client.DeleteCollection(t.Context(), options, metav1.ListOptions{}); err != nil {
			t.Fatal(err)
		}
		return NewRecord(Intent{}, recorder.Requests(strings.Clone)...).Changes()
	}

	if got := changesAfter(metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}); len(got) > 0 {
		t.Errorf("a dry run changed %v", got)
	}
	want := []report.Change{
		{Action: report.Deleted, Object: kube.KindConfigMap.Named("shop", "a")},
		{Action: report.Deleted, Object: kube.KindConfigMap.Named("shop", "b")},
	}
	if got := changesAfter(metav1.DeleteOptions{}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
