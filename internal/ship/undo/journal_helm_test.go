package undo

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubedry/kubedry/internal/change/helm"
	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/kube"
)

func TestHelmJournalHasWhatHelmReallyWrote(t *testing.T) {
	update := func(name, value string) plan.Edit {
		target := plan.Target{Object: kube.KindConfigMap.Named("", name)}
		return plan.Edit{Target: target, Before: configMap(name, "old"), After: configMap(name, value)}
	}
	p := plan.Plan{Steps: []plan.Step{{Edit: update("unsent", "planned")}, {Edit: update("a", "planned")}}}
	file := filepath.Join(t.TempDir(), "undo")
	journal, err := NewHelmJournal(file, p, nil, helm.Origin{Program: "helm"})
	if err != nil {
		t.Fatal(err)
	}
	err = journal.Making(helm.Mark{Number: 2})
	for _, e := range []plan.Edit{
		update("a", "real"), update("idle", "old"), update("sh.helm.release.v1.a.v2", "x"), update("unplanned", "real"),
	} {
		step, sendingErr := journal.SendingEdit(e)
		err = errors.Join(err, sendingErr, journal.Sent(step, &e))
	}
	_, sendingErr := journal.SendingEdit(update("killed", "expected"))
	effects, readErr := Read(file)
	origin, originErr := ReadOrigin(file)
	if err := errors.Join(err, sendingErr, readErr, originErr, journal.Close()); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, e := range effects {
		got = append(got, fmt.Sprintf("%s %s %t", e.Object.Name, kube.StringField(e.After, "data", "a"), e.Unconfirmed))
	}
	if want := []string{"a real false", "unplanned real false", "killed expected true"}; !slices.Equal(got, want) {
		t.Errorf("got the effects %q, want %q", got, want)
	}
	if origin.Program != "helm" || origin.Made.Number != 2 {
		t.Errorf("got the origin %+v", origin)
	}
}

// An older release can undo a change unless Helm made it.
func TestOnlyHelmNeedsFormat2(t *testing.T) {
	dir := t.TempDir()
	plain, plainErr := NewJournal(filepath.Join(dir, "1"), plan.Plan{}, nil)
	ofHelm, helmErr := NewHelmJournal(filepath.Join(dir, "2"), plan.Plan{}, nil, helm.Origin{})
	if err := errors.Join(plainErr, helmErr, plain.Close(), ofHelm.Close()); err != nil {
		t.Fatal(err)
	}
	for _, format := range []string{"1", "2"} {
		if data, _ := os.ReadFile(filepath.Join(dir, format)); !strings.HasPrefix(string(data), `{"format":`+format) {
			t.Errorf("want format %s, and got %s", format, data)
		}
	}
}
