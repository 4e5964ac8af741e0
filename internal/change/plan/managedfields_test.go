package plan

import (
	"fmt"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/kube/fakeapi"
	"github.com/kubedry/kubedry/internal/textfmt"
)

func TestOwnershipChangeKeepsWhatOthersHaveComeToOwn(t *testing.T) {
	owns := func(manager, field string) metav1.ManagedFieldsEntry {
		return metav1.ManagedFieldsEntry{Manager: manager, FieldsV1: metav1.NewFieldsV1(`{"f:` + field + `":{}}`)}
	}
	ownership := OwnershipChange{
		From: []metav1.ManagedFieldsEntry{owns("old", "a"), owns("busy", "b")},
		To:   []metav1.ManagedFieldsEntry{owns("new", "a"), owns("busy", "b")},
	}
	now := []metav1.ManagedFieldsEntry{owns("old", "a"), owns("busy", "c"), owns("late", "d")}
	var got []string
	for _, owner := range ownership.ApplyTo(now) {
		got = append(got, owner.Manager+owner.FieldsV1.GetRawString())
	}
	slices.Sort(got)
	wantEqual(t, got, `busy{"f:c":{}}`, `late{"f:d":{}}`, `new{"f:a":{}}`)
}

func TestTakeoversNameOtherManagersThanKubectl(t *testing.T) {
	server := fakeapi.New(t, settingsYAML)
	server.Apply("argocd", "{kind: ConfigMap, metadata: {name: settings}, data: {b: old, kept: old}}")
	server.Set("operator", "{kind: ConfigMap, metadata: {name: settings}, data: {c: old}}")
	d := newDrafting(t, server)
	step := d.plan(d.patch("settings", `{"data":{"a":"new","b":"new","c":"new"}}`)).Steps[0]
	got := textfmt.Each(step.Takeovers(), func(t Takeover) string { return fmt.Sprint(t) })
	wantEqual(t, got, "{argocd [data.b] true}", "{operator [data.c] false}")
}
