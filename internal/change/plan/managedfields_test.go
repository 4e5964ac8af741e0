package plan

import (
	"fmt"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOwnershipChangeKeepsWhatOthersHaveComeToOwn(t *testing.T) {
	owns := func(manager, field string) metav1.ManagedFieldsEntry {
		return metav1.ManagedFieldsEntry{Manager: manager, FieldsV1: metav1.NewFieldsV1(fmt.Sprintf(`{"f:%s":{}}`, field))}
	}
	h := OwnershipChange{
		From: []metav1.ManagedFieldsEntry{owns("old", "a"), owns("busy", "b")},
		To:   []metav1.ManagedFieldsEntry{owns("new", "a"), owns("busy", "b")},
	}
	var got []string
	for _, owner := range h.ApplyTo([]metav1.ManagedFieldsEntry{owns("old", "a"), owns("busy", "c"), owns("late", "d")}) {
		got = append(got, owner.Manager+owner.FieldsV1.GetRawString())
	}
	slices.Sort(got)
	if want := []string{`busy{"f:c":{}}`, `late{"f:d":{}}`, `new{"f:a":{}}`}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
