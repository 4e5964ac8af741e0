package program

import (
	"io"
	"strings"
	"testing"
)

func TestASecondRunGetsTheWholeInput(t *testing.T) {
	var input replayedInput
	source := strings.NewReader("kind: Cache\n")
	if _, err := io.ReadFull(input.from(source), make([]byte, 4)); err != nil {
		t.Fatal(err)
	}
	if got, err := io.ReadAll(input.from(source)); string(got) != "kind: Cache\n" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}
