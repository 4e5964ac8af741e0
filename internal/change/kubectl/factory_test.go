package kubectl

import (
	"errors"
	"testing"
)

type refusingSchema struct{}

func (refusingSchema) ValidateBytes([]byte) error { return errors.New("refused") }

func TestOnlyBuiltInKindsAreLeftToTheServer(t *testing.T) {
	for manifest, want := range map[string]bool{
		`{"apiVersion": "apps/v1", "kind": "Deployment"}`:  true,
		`{"apiVersion": "acme.test/v1", "kind": "Gadget"}`: false,
		`{"apiVersion": "v1", "kind": "List"}`:             false,
		`{"kind": "Pod"}`:                                  false,
		`[`:                                                false,
	} {
		if got := (exceptBuiltInKinds{refusingSchema{}}).ValidateBytes([]byte(manifest)) == nil; got != want {
			t.Errorf("%s is left to the server: %t", manifest, got)
		}
	}
}
