package snapshot

import (
	"bytes"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// withoutManagers drops the managedFields that ReadOnlyObjects leaves out.
func withoutManagers(objects []Object) []Object {
	ownsFinalizer := func(entry metav1.ManagedFieldsEntry) bool {
		return bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:finalizers"`))
	}
	for _, o := range objects {
		isKept := o.Type.IsCustom() || o.Type.Kind == "PodDisruptionBudget"
		if !isKept && !slices.ContainsFunc(o.Value.GetManagedFields(), ownsFinalizer) {
			o.Value.SetManagedFields(nil)
		}
	}
	return objects
}

// checkReadOnlyObjects compares both ways to read-only objects with Objects.
func checkReadOnlyObjects(t *testing.T, packed []byte) {
	t.Helper()
	s, err := Parse(packed)
	if err != nil {
		t.Fatal(err)
	}
	want, wantErr := s.Objects()
	want = withoutManagers(slices.DeleteFunc(want, func(o Object) bool { return o.Type.IsMetrics() }))
	check := func(got []Object, err error) {
		t.Helper()
		if fmt.Sprint(err) != fmt.Sprint(wantErr) {
			t.Errorf("got the error %v, want %v", err, wantErr)
		} else if !reflect.DeepEqual(got, want) {
			t.Errorf("the objects differ:\n%s", cmp.Diff(want, got))
		}
	}
	check(s.ReadOnlyObjects())
	bare, got, err := ParseReadOnly(packed)
	check(got, err)
	for i := range s.Lists {
		s.Lists[i].Items = nil
	}
	if !reflect.DeepEqual(bare, s) {
		t.Errorf("the snapshots differ:\n%s", cmp.Diff(s, bare))
	}
}

func podFile(t *testing.T, items ...string) []byte {
	return gzipped(t, strings.Replace(beforeItems, "ConfigMap", "Pod", 1)+strings.Join(items, ",")+afterItems)
}

func TestReadOnlyObjectsOfTheFixtures(t *testing.T) {
	for format := 1; format <= Format; format++ {
		packed, err := os.ReadFile(fmt.Sprintf("testdata/format-%d.snapshot", format))
		if err != nil {
			t.Fatal(err)
		}
		checkReadOnlyObjects(t, packed)
	}
}

func TestReadOnlyObjectsOfOddItems(t *testing.T) {
	const usual = `{"metadata":{"name":"a","labels":{"a":"b"}},"spec":{"containers":[{"name":"a","image":"b"}]}}`
	for _, fields := range oddFields {
		odd := `{"metadata":{"name":"a"},` + fields + `}`
		checkReadOnlyObjects(t, podFile(t, usual, odd, usual, odd))
	}
}

func TestReadOnlyObjectsOfManyBatches(t *testing.T) {
	var items []string
	for i := range 40 {
		note := strings.Repeat(fmt.Sprint(i%7), batchSize/10)
		items = append(items, fmt.Sprintf(`{"metadata":{"name":"p%d","annotations":{"note":%q}}}`, i, note))
	}
	checkReadOnlyObjects(t, podFile(t, items...))
	items[25], items[39] = "{}", "[]"
	checkReadOnlyObjects(t, podFile(t, items...))
}

func TestParseReadOnlyTakesATypeAfterItsItems(t *testing.T) {
	checkReadOnlyObjects(t, gzipped(t, `{"format":1,"kind":"Snapshot","taken":"2026-01-01T00:00:00Z",
		"lists":[{"items":[{"metadata":{"name":"a"}}],"kind":"Pod","version":"v1"}]}`))
}

func TestReadOnlyObjectsKeepWhoAddedAFinalizer(t *testing.T) {
	checkReadOnlyObjects(t, podFile(t, `{ "metadata" : { "name" : "a", "finalizers": ["x"], "managedFields": [
		{"manager": "operator", "fieldsV1": {"f:metadata": {"f:finalizers": {"v:\"x\"": {}}}}}] } }`))
}

func TestParseReadOnlyRefusesWhatParseDoes(t *testing.T) {
	for _, item := range []string{`{"metadata":{"managedFields":[}}`, `{"metadata":{"name"}}`, `{"a":1,}`, `{1:2}`} {
		_, _, err := ParseReadOnly(podFile(t, item))
		if _, want := Parse(podFile(t, item)); err == nil || want == nil || !strings.Contains(err.Error(), "damaged") {
			t.Errorf("%s gave %v, want %v", item, err, want)
		}
	}
}

func TestReplicasShareWhatIsEqual(t *testing.T) {
	const pod = `{"metadata":{"name":"a"},"spec":{"tolerations":[{"key":"a"},{"key":"b"},{"key":"c"}]}}`
	_, objects, err := ParseReadOnly(podFile(t, pod, pod))
	if err != nil {
		t.Fatal(err)
	}
	pods := All[*corev1.Pod](objects)
	first, second := pods[0].Spec.Tolerations, pods[1].Spec.Tolerations
	if &first[0] != &second[0] || cap(first) != len(first) {
		t.Errorf("the tolerations are at %p and %p, with room for %d", first, second, cap(first))
	}
}
