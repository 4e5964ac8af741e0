package program

import (
	"fmt"
	"testing"
)

func TestTailKeepsOnlyWholeLines(t *testing.T) {
	const text = "one\nsecret\nend"
	for limit, want := range map[int]string{100: text, 14: text, 10: "secret\nend", 9: "end", 2: ""} {
		kept := &tail{limit: limit}
		for _, r := range text {
			fmt.Fprintf(kept, "%c", r)
		}
		if got := kept.String(); got != want {
			t.Errorf("with the limit %d it keeps %q, want %q", limit, got, want)
		}
	}
}
