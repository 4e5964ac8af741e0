package rehearse

import (
	"strings"
	"testing"

	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/change/upgrade"
)

func TestAChangeSpecMustBeOfOneKind(t *testing.T) {
	for name, spec := range map[string]ChangeSpec{
		"none":               {},
		"two":                {Kubectl: &kubectl.Invocation{}, Upgrade: &upgrade.Upgrade{}},
		"none in a sequence": {Sequence: []ChangeSpec{{}}},
	} {
		_, err := new(observedTwin).newChange(t.Context(), spec)
		if err == nil || !strings.Contains(err.Error(), "exactly one kind") {
			t.Errorf("%s: got the error %v", name, err)
		}
	}
}
