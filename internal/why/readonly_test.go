package why

import (
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubedry/kubedry/internal/analysis"
	"github.com/kubedry/kubedry/internal/cluster/infer"
	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/kube"
)

func TestReadOnlyObjectsGiveTheSameAnswerAndStayAsTheyAre(t *testing.T) {
	src, err := source.Open(t.Context(), "../cluster/snapshot/testdata/format-2.snapshot")
	if err != nil {
		t.Fatal(err)
	}
	whole, err := infer.Complete(src.Copy)
	if err != nil {
		t.Fatal(err)
	}
	judged, err := src.ReadOnlyObjects()
	if err != nil {
		t.Fatal(err)
	}
	readOnly := infer.CompleteDecoded(src.Copy, judged)
	want := analysis.Judge(Question{}.evidenceOf(whole, src.Copy.Taken, kube.Ref{}))
	got := analysis.Judge(Question{}.evidenceOf(readOnly, src.Copy.Taken, kube.Ref{}))
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if untouched, _ := src.ReadOnlyObjects(); !reflect.DeepEqual(judged, untouched) {
		t.Errorf("the objects were changed:\n%s", cmp.Diff(untouched, judged))
	}
}
