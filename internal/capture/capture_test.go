package capture

import (
	"fmt"
	"testing"
)

func TestOnlyWholeLinesAreKept(t *testing.T) {
	for limit, want := range map[int]string{0: "one\nsecret\nend", 14: "one\nsecret\nend", 10: "secret\nend", 9: "end", 2: ""} {
		b := Buffer{Limit: limit}
		for _, r := range "one\nsecret\nend" {
			fmt.Fprintf(&b, "%c", r)
		}
		if got := b.String(); got != want {
			t.Errorf("with the limit %d it keeps %q", limit, got)
		}
	}
}
