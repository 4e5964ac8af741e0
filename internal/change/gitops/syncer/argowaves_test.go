package syncer

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// annotated returns a ConfigMap with annotations that are given as KEY=VALUE. A key with no slash is one of Argo CD's.
func annotated(name string, annotations ...string) *unstructured.Unstructured {
	object, all := stub("v1", "ConfigMap", "shop", name), map[string]string{}
	for _, annotation := range annotations {
		key, value, _ := strings.Cut(annotation, "=")
		if !strings.Contains(key, "/") {
			key = "argocd.argoproj.io/" + key
		}
		all[key] = value
	}
	object.SetAnnotations(all)
	return object
}

func TestWaves(t *testing.T) {
	objects := []*unstructured.Unstructured{
		annotated("late", "sync-wave=2"),
		annotated("plain"),
		annotated("early", "sync-wave=-1"),
		annotated("both", "hook=PreSync, PostSync"),
		annotated("helm", "helm.sh/hook=pre-install,pre-upgrade", "helm.sh/hook-weight=-5"),
		annotated("test", "helm.sh/hook=test"),
		annotated("skipped", "hook=Skip"),
		annotated("on-delete", "hook=PreDelete"),
		annotated("on-failure", "hook=SyncFail"),
	}
	stale := []*unstructured.Unstructured{
		annotated("old-first"), annotated("old-second", "sync-wave=1"), annotated("old-last",
			"sync-options=PruneLast=true"),
	}
	s := &argoSync{definition: gitops.PruningApplication()}
	names := func(objects []*unstructured.Unstructured) []string {
		return textfmt.Each(objects, (*unstructured.Unstructured).GetName)
	}
	describe := func(w *wave) string { return fmt.Sprint(names(w.stale), names(w.objects), names(w.hooks)) }

	want := []string{
		"[] [] [helm]", "[] [] [both]", "[] [early] []", "[old-second] [plain] []", "[old-first] [] []", "[] [late] []",
		"[old-last] [] []", "[] [] [both]", "[] [] [on-failure]",
	}
	if diff := cmp.Diff(want, textfmt.Each(s.wavesOf(objects, stale), describe)); diff != "" {
		t.Errorf("the waves of a sync differ:\n%s", diff)
	}
	want = []string{"[] [] [on-delete]", "[old-second] [] []", "[old-first] [] []"}
	if diff := cmp.Diff(want, textfmt.Each(s.wavesOfDeletion(objects, stale[:2]), describe)); diff != "" {
		t.Errorf("the waves of a deletion differ:\n%s", diff)
	}
}

func TestDeletePolicies(t *testing.T) {
	for _, c := range []struct {
		hook *unstructured.Unstructured
		want string
	}{
		{annotated("default"), "BeforeHookCreation"},
		{annotated("own", "hook-delete-policy=HookFailed"), "HookFailed"},
		{annotated("helm", "helm.sh/hook-delete-policy=hook-succeeded"), "HookSucceeded"},
	} {
		for _, policy := range []string{"BeforeHookCreation", "HookFailed", "HookSucceeded"} {
			if got := hasDeletePolicy(c.hook, policy); got != (policy == c.want) {
				t.Errorf("the hook %s has %s: %t", c.hook.GetName(), policy, got)
			}
		}
	}
}

func TestAnObjectsOptionWins(t *testing.T) {
	s := &argoSync{definition: gitops.PruningApplication()}
	s.definition.Spec.SyncPolicy.SyncOptions = []string{"ServerSideApply=true", "PruneLast=true"}
	object := annotated("a", "sync-options=Replace=true,ServerSideApply=false")
	for name, want := range map[string]string{"ServerSideApply": "false", "PruneLast": "true", "Prune": ""} {
		if got := s.option(object, name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}
