package history

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/render"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/ship/undo"
)

// The records in testdata/format-1 were written by the first release that had any. They must never be rewritten.
func TestFormat1(t *testing.T) {
	store := At("testdata/format-1")
	for id, want := range map[string]struct {
		state   report.State
		shows   string
		effects []string
	}{
		"54040c64": {report.RolledBack, `takes data.a from "argocd"`, []string{
			"updated ConfigMap shop/settings [data.mode]", "updated Secret shop/db [data.password]",
			"updated Deployment shop/web [spec.template.spec.containers[0].image]",
			"updated ConfigMap shop/moved [data.a]", "created ConfigMap shop/extra []",
		}},
		"39c60507": {report.Shipped, "with it go ConfigMap shop/moved", []string{
			"deleted Namespace shop []", "deleted ConfigMap shop/moved []", "deleted ConfigMap shop/settings []",
			"deleted Secret shop/db []", "deleted Service shop/web []", "deleted Deployment shop/web []",
		}},
	} {
		entry, err := store.Open(id[:4])
		if err != nil {
			t.Fatal(err)
		}
		defer entry.Close()
		stored, _ := os.ReadFile(filepath.Join(store.dir, id, recordFile))
		again, _ := json.Marshal(entry.Shipment)
		var was, is map[string]any
		err = errors.Join(json.Unmarshal(stored, &was), json.Unmarshal(again, &is))
		if err != nil || !equality.Semantic.DeepDerivative(was, is) {
			t.Errorf("%s does not open whole (%v): %v", id, err, change.ChangedFields(was, is))
		}
		var text strings.Builder
		err = render.Shipment(entry.Shipment).Write(&text, render.Text, render.Terminal{})
		if err != nil || entry.State != want.state || !strings.Contains(text.String(), want.shows) {
			t.Errorf("%s is %s, and shows (%v):\n%s", id, entry.State, err, &text)
		}

		effects, err := undo.Read(entry.UndoFile())
		secretData := map[string]any{"password": "aHVudGVyMi1maXJzdA=="}
		var got []string
		for _, e := range effects {
			got = append(got, fmt.Sprint(e.Action(), " ", e.Object, " ", e.Fields()))
			if e.Is(kube.KindSecret) && !reflect.DeepEqual(e.Before.Object["data"], secretData) {
				t.Errorf("%s has lost the Secret's value", id)
			}
		}
		if err != nil || !slices.Equal(got, want.effects) {
			t.Errorf("%s has the effects %q (%v), want %q", id, got, err, want.effects)
		}
	}
}

func TestAChangeIsRunningOnlyWhileItIsHeld(t *testing.T) {
	store := At(t.TempDir())
	entry, err := store.Begin(report.Shipment{Chain: []report.Link{{Step: "write"}}})
	if err != nil {
		t.Fatal(err)
	}
	if s, err := store.Get(entry.ID); err != nil || s.State != report.Running {
		t.Errorf("a held change is %s (%v)", s.State, err)
	}
	entry.Close()
	s, err := store.Get(entry.ID)
	if err != nil || s.State != report.Unfinished || !strings.Contains(s.Reason, `"write"`) {
		t.Errorf("an abandoned change is %s: %s (%v)", s.State, s.Reason, err)
	}
}

func TestOneBadRecordHidesNoOther(t *testing.T) {
	for content, want := range map[string]string{
		``:                           "is damaged",
		`{"format":1,"id":"a`:        "is damaged",
		`{"format":2,"state":["x"]}`: "upgrade kubedry",
		`{"format":1,"id":"other"}`:  "is not the record",
	} {
		store := At(t.TempDir())
		entry, err := store.Begin(report.Shipment{})
		if err != nil {
			t.Fatal(err)
		}
		entry.Close()
		bad := filepath.Join(store.dir, "bad")
		if err := os.Mkdir(bad, 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(bad, recordFile), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if all, err := store.All(); len(all) != 1 || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %d records and %v, want %q", content, len(all), err, want)
		}
	}
}
