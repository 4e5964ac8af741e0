package credential

import (
	"io"
	"strings"
	"testing"
)

func TestTailKeepsOnlyWholeLines(t *testing.T) {
	const unfinished = "one\nsecret\nend"
	for _, test := range []struct {
		writes      []string
		wantByLimit map[int]string
	}{
		{
			[]string{"one\nt", "wo\n", "three\n"},
			map[int]string{20: "one\ntwo\nthree\n", 10: "two\nthree\n", 9: "three\n", 5: ""},
		},
		{
			strings.Split(unfinished, ""),
			map[int]string{100: unfinished, 14: unfinished, 10: "secret\nend", 9: "end", 2: ""},
		},
	} {
		for limit, want := range test.wantByLimit {
			kept := &Tail{Limit: limit}
			for _, piece := range test.writes {
				_, _ = io.WriteString(kept, piece)
			}
			if got := kept.String(); got != want {
				t.Errorf("of %q with the limit %d it keeps %q, want %q", test.writes, limit, got, want)
			}
		}
	}
}
