package recording

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
)

const password = "plain-tiger-4711"

// withCredentials returns evidence that has the password in a Secret, in a pod and in an event about that pod.
func withCredentials() *evidence.Evidence {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "web", UID: "0a1b2c3d-0000-4000-8000-000000000001"}}
	pod.Spec.Containers = []corev1.Container{{Env: []corev1.EnvVar{{Name: "DB_PASSWORD", Value: password}}}}
	event := &corev1.Event{Type: corev1.EventTypeWarning, Reason: "Failed", Message: "cannot log in with " + password}
	event.InvolvedObject.UID = pod.UID
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "db", Annotations: map[string]string{"copy": "other-" + password}},
		Data:       map[string][]byte{"url": []byte("other value")},
	}
	state := observe.NewState(time.Unix(1000, 0), slices.Values([]metav1.Object{pod, event}))
	return evidence.OfHealth(state, []observe.Item{{Ref: kube.KindSecret.Of(secret), Object: secret}})
}

func TestRecordingHasNoCredentialsAndReadsBack(t *testing.T) {
	data, err := Encode(withCredentials())
	if err != nil {
		t.Fatal(err)
	}
	if strings.Contains(string(data), password) {
		t.Errorf("the password is in %s", data)
	}
	var e evidence.Evidence
	if err := json.Unmarshal(data, &e); err != nil {
		t.Fatal(err)
	}
	if value, hasKey := e.ItemsAfter[0].Object.(*corev1.Secret).Data["url"]; !hasKey || len(value) > 0 {
		t.Errorf("the Secret must keep its key and lose its value, and has %q", value)
	}
	if e.After.Warning(e.After.Pods[0].UID, func(*corev1.Event) bool { return true }) == nil {
		t.Error("the event is not about the pod any more")
	}
}

func TestSaveWritesOnlyWhenAsked(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv(DirectoryVariable, "")
	Save(withCredentials())
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		t.Fatalf("it wrote %v", entries)
	}
	t.Setenv(DirectoryVariable, "recordings")
	Save(withCredentials())
	Save(withCredentials())
	if files, _ := filepath.Glob("recordings/00[12].json"); len(files) != 2 {
		t.Errorf("it wrote %v, want two files", files)
	}
}
