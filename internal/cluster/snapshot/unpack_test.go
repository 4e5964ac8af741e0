package snapshot

import (
	"bytes"
	"io"
	"strings"
	"testing"
)

func TestUnpackHandsOnLittleOfAFileThatIsTooLarge(t *testing.T) {
	text := unpack(bytes.Repeat(gzipped(t, strings.Repeat("a", 1<<20)), minUnpackedLimit>>20+1))
	size, _ := io.Copy(io.Discard, text)
	if err := text.finish(); err == nil || !strings.Contains(err.Error(), "more than 256 MiB") || size > sampleSize {
		t.Errorf("got %d bytes and %v", size, err)
	}
}

func TestParseTellsOfAFaultAtTheEndOfTheFile(t *testing.T) {
	padding := strings.Repeat(" ", 2*chunkCount*chunkSize)
	for name, text := range map[string]string{
		"a snapshot":     beforeItems + "{}" + afterItems + padding,
		"malformed JSON": beforeItems + "{]" + afterItems + padding,
	} {
		packed := gzipped(t, text)
		if _, err := Parse(packed[:len(packed)-1]); err == nil || !strings.Contains(err.Error(), "truncated") {
			t.Errorf("%s without its last byte gave %v", name, err)
		}
		packed[len(packed)-8]++
		if _, err := Parse(packed); err == nil || !strings.Contains(err.Error(), "checksum") {
			t.Errorf("%s with a wrong checksum gave %v", name, err)
		}
	}
}
