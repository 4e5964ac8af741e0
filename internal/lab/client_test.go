package lab

import (
	"testing"
	"time"
)

func TestParseSpeed(t *testing.T) {
	const refused = 0
	tests := map[string]float64{
		"1": 1, "60x": 60, "0.01": 0.01, "1000": 1000,
		"0": refused, "-1": refused, "1001": refused, "NaN": refused, "fast": refused,
	}
	for text, want := range tests {
		got, err := ParseSpeed(text)
		if got != want || (err != nil) != (want == refused) {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
}

func TestParseWarp(t *testing.T) {
	const refused = 0
	tests := map[string]time.Duration{
		"90s": 90 * time.Second, "8760h": 365 * 24 * time.Hour,
		"0s": refused, "-1m": refused, "8761h": refused, "10": refused,
	}
	for text, want := range tests {
		got, err := ParseWarp(text)
		if got != want || (err != nil) != (want == refused) {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
}
