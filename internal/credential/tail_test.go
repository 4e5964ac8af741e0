package credential

import (
	"fmt"
	"io"
	"testing"
)

func TestTailKeepsWholeLines(t *testing.T) {
	for limit, want := range map[int]string{20: "one\ntwo\nthree\n", 10: "two\nthree\n", 9: "three\n", 5: ""} {
		kept := &Tail{Limit: limit}
		for _, piece := range []string{"one\nt", "wo\n", "three\n"} {
			_, _ = io.WriteString(kept, piece)
		}
		if got := kept.String(); got != want {
			t.Errorf("with the limit %d: got %q, want %q", limit, got, want)
		}
	}
}

func TestTailKeepsOnlyWholeLines(t *testing.T) {
	const text = "one\nsecret\nend"
	for limit, want := range map[int]string{100: text, 14: text, 10: "secret\nend", 9: "end", 2: ""} {
		kept := &Tail{Limit: limit}
		for _, r := range text {
			fmt.Fprintf(kept, "%c", r)
		}
		if got := kept.String(); got != want {
			t.Errorf("with the limit %d it keeps %q, want %q", limit, got, want)
		}
	}
}
