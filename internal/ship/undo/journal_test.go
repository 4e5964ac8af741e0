package undo

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/kube"
)

func configMap(name, value string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1",
		"kind":       "ConfigMap",
		"metadata":   map[string]any{"name": name},
		"data":       map[string]any{"a": value},
	}}
}

// Wherever a crash cuts the file, every write that was announced is an effect, and is in doubt until it is confirmed.
func TestJournalCutAnywhere(t *testing.T) {
	var p plan.Plan
	for _, name := range []string{"a", "b", "c"} {
		p.Steps = append(p.Steps, plan.Step{Edit: plan.Edit{
			Target: plan.Target{Object: kube.Ref{Name: name}},
			Before: configMap(name, "old"),
			After:  configMap(name, "planned"),
		}})
	}
	file := filepath.Join(t.TempDir(), "undo")
	journal, err := NewJournal(file, p, nil)
	if err != nil {
		t.Fatal(err)
	}
	for i, s := range p.Steps {
		s.After = configMap(s.Object.Name, "real")
		err = errors.Join(err, journal.Sending(i), journal.Sent(i, &s.Edit))
	}
	whole, readErr := os.ReadFile(file)
	if err := errors.Join(err, readErr, journal.Close()); err != nil {
		t.Fatal(err)
	}
	for size := range len(whole) + 1 {
		if err := os.WriteFile(file, whole[:size], 0o600); err != nil {
			t.Fatal(err)
		}
		lines := bytes.Count(whole[:size], []byte("\n"))
		effects, err := Read(file)
		if err != nil || len(effects) != lines/2 {
			t.Fatalf("%d lines give %d effects and %v", lines, len(effects), err)
		}
		for i, e := range effects {
			inDoubt := lines == 2*i+2
			isAsPlanned := kube.StringField(e.After, "data", "a") == "planned"
			if e.Unconfirmed != inDoubt || isAsPlanned != inDoubt {
				t.Fatalf("with %d lines, effect %d is %+v", lines, i, e)
			}
		}
	}
}

func TestJournalRefusesWhatItCannotRead(t *testing.T) {
	for content, want := range map[string]string{
		`{"format":3,"steps":"new"}`:                      "upgrade kubedry",
		`{"steps":[]}`:                                    "damaged at line 1",
		`{"format":1,"steps":[{"before":{"hunter2":1}}]}`: "damaged at line 1",
		`{"format":1}` + "\n" + `{"state":"sent"}`:        "damaged at line 2",
	} {
		file := filepath.Join(t.TempDir(), "undo")
		if err := os.WriteFile(file, []byte(content+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := Read(file)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives %v, want %q", content, err, want)
		}
	}
}

func TestAnEditBetweenTwoWritesIsNoPartOfTheChange(t *testing.T) {
	object := func(labels map[string]string) *unstructured.Unstructured {
		o := &unstructured.Unstructured{}
		o.SetLabels(labels)
		return o
	}
	first := plan.Edit{Before: object(nil), After: object(map[string]string{"ours": "1"})}
	second := plan.Edit{
		Before: object(map[string]string{"ours": "1", "theirs": "1"}),
		After:  object(map[string]string{"ours": "2", "theirs": "1"}),
	}
	marks := map[int]mark{0: {State: sent, Edit: &first}, 1: {State: sent, Edit: &second}}
	effects := header{Steps: []plan.Edit{first, second}}.effects(marks)
	if got := effects[0].Fields(); len(effects) != 1 || !slices.Equal(got, []string{"metadata.labels.ours"}) {
		t.Errorf("got %d effects, the first at %v", len(effects), got)
	}
}
