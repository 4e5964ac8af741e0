package assumed

import (
	"reflect"
	"testing"

	"github.com/kubedry/kubedry/internal/report"
)

func TestTakeMergesSortsAndClears(t *testing.T) {
	var log Log
	log.Note("second", "b")
	log.Note("second", "a")
	log.Note("second", "b")
	log.Note("first", "c")
	want := []report.Assumption{
		{Summary: "first", Subjects: []string{"c"}},
		{Summary: "second", Subjects: []string{"a", "b"}},
	}
	if got := log.Take(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := log.Take(); len(got) != 0 {
		t.Errorf("a second Take returned %v", got)
	}
}
