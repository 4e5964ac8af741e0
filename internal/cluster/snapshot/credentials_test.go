package snapshot

import (
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestSaveGivesEachCredentialOnePlaceholder(t *testing.T) {
	const password = "canary-42"
	meta := metav1.ObjectMeta{Name: "db"}
	data := map[string]string{"url": "postgres://app:" + password + "@db"}
	container := corev1.Container{Env: []corev1.EnvVar{{Name: "PASSWORD", Value: password}}}
	s := &Snapshot{Taken: time.Unix(1, 0), Lists: []List{
		listOf(t, &corev1.Event{ObjectMeta: meta, Message: "the server refuses " + password}),
		listOf(t, &corev1.ConfigMap{ObjectMeta: meta, Data: data}),
		listOf(t, &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{Containers: []corev1.Container{container}}}),
	}}
	read, err := Parse(saved(t, s, t.TempDir()))
	if err != nil {
		t.Fatal(err)
	}
	objects, err := read.Objects()
	if err != nil {
		t.Fatal(err)
	}
	placeholder := read.Placeholders().Recognise(password)
	variable := All[*corev1.Pod](objects)[0].Spec.Containers[0].Env[0].Value
	url := All[*corev1.ConfigMap](objects)[0].Data["url"]
	if placeholder == password || variable != placeholder || url != "postgres://app:"+placeholder+"@db" {
		t.Errorf("the placeholder is %s, the variable %s and the URL %s", placeholder, variable, url)
	}
	if message := All[*corev1.Event](objects)[0].Message; message != "the server refuses MASKED" {
		t.Errorf("the event says: %s", message)
	}
	if !strings.Contains(string(s.Lists[2].Items[0]), password) {
		t.Error("the copy in memory has been altered")
	}
}

// The file must never be rewritten: it is what users have on their disks.
func TestFormat2OpensWhole(t *testing.T) {
	data, err := os.ReadFile("testdata/format-2.snapshot")
	if err != nil {
		t.Fatal(err)
	}
	s, err := Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	objects, err := s.Objects()
	if err != nil || len(objects) != 448 || s.Placeholders().Recognise("CANARYenv4") == "CANARYenv4" {
		t.Errorf("got %d objects (%v), or the password is not recognised", len(objects), err)
	}
}
