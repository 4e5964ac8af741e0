package render

import (
	"strings"
	"testing"
)

func TestNoFormatShowsACredential(t *testing.T) {
	for i, result := range resultsWith("postgres://app:canary@db/shop") {
		for _, format := range Formats {
			text := written(t, result, format)
			if strings.Contains(text, "canary") || !strings.Contains(text, "app:MASKED@db") {
				t.Errorf("result %d as %s:\n%s", i, format, text)
			}
		}
	}
}
