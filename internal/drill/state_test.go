package drill

import (
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/kubedry/kubedry/internal/change/fault"
)

// firstFormat has what that format stored of a drill with every kind of backup. Its files must never be changed.
var firstFormat = Runner{Home: "testdata/format-1"}

// readWhole fails if the file has anything that a T would not write again.
func readWhole[T any](t *testing.T, name string) T {
	t.Helper()
	value, err := read[T](firstFormat.file(name))
	if err != nil {
		t.Fatal(err)
	}
	stored, _ := os.ReadFile(firstFormat.file(name))
	again, _ := json.Marshal(value)
	var want, got any
	if json.Unmarshal(stored, &want) != nil || json.Unmarshal(again, &got) != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("%s does not open whole: %s", name, again)
	}
	return value
}

func TestFirstFormatOpens(t *testing.T) {
	if scores := readWhole[Scores](t, scoresFile); len(scores.Results) != 1 || scores.Results[0].State != GivenUp {
		t.Errorf("got %+v", scores)
	}
	s := session{state: readWhole[state](t, stateFile)}
	if v, err := s.view(Running); err != nil || len(v.Symptoms) != 4 || len(v.Hints) != 1 {
		t.Errorf("got %+v and %v", v, err)
	}
	// Each is also a fault file of that format.
	for _, in := range s.Faults {
		file, _ := json.Marshal(in.Fault)
		if _, err := fault.Parse(file); err != nil {
			t.Errorf("%s: %v", in.Fault.Name, err)
		}
	}
}

func TestUnreadableStateIsNotQuoted(t *testing.T) {
	for text, want := range map[string]string{`{"format": 2}`: "upgrade kubedry", `{"format": 1, "started": "hunter2"}`: "is damaged", ``: "is damaged"} {
		if _, err := decode[state]("file", []byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
