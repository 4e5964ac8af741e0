package change

import (
	"fmt"
	"testing"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func TestNetChanges(t *testing.T) {
	// write goes from one value to another. An empty value stands for no object.
	write := func(name, from, to string) Request {
		q := Request{Object: kube.KindConfigMap.Named("", name), Action: report.Updated}
		if to == "" {
			q.Action = report.Deleted
			return q
		}
		q.after = fmt.Appendf(nil, `{"data":{"a":%q}}`, to)
		if from == "" {
			q.Action = report.Created
		} else {
			q.before = fmt.Appendf(nil, `{"data":{"a":%q}}`, from)
		}
		return q
	}
	record := NewRecord(Intent{},
		write("back", "1", "2"), write("hook", "", "1"), write("new", "", "1"), write("other", "1", "2"),
		write("gone", "1", "2"), write("replaced", "1", ""),
		write("back", "2", "1"), write("hook", "1", ""), write("new", "1", "2"), write("other", "2", "3"),
		write("gone", "2", ""), write("replaced", "", "1"))
	got := ""
	for _, c := range record.NetChanges() {
		got += fmt.Sprintf("%s %s;", c.Object.Name, c.Action)
	}
	if want := "new created;other updated;gone deleted;replaced updated;"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
