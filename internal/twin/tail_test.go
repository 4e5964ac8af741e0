package twin

import (
	"io"
	"testing"
)

func TestTailKeepsWholeLines(t *testing.T) {
	for limit, want := range map[int]string{20: "one\ntwo\nthree\n", 10: "two\nthree\n", 9: "three\n", 5: ""} {
		kept := &tail{limit: limit}
		for _, piece := range []string{"one\nt", "wo\n", "three\n"} {
			_, _ = io.WriteString(kept, piece)
		}
		if got := kept.String(); got != want {
			t.Errorf("with the limit %d: got %q, want %q", limit, got, want)
		}
	}
}
