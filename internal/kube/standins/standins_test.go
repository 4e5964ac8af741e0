package standins

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestNamesAreSortedAndUnique(t *testing.T) {
	names := Names()
	if !slices.IsSorted(names) || len(slices.Compact(slices.Clone(names))) != len(names) {
		t.Errorf("the names are %v", names)
	}
}

func TestCheckNames(t *testing.T) {
	if err := CheckNames(Names()); err != nil {
		t.Error(err)
	}
	for _, wrong := range []string{"", "Cert-Manager", "storage"} {
		err := CheckNames([]string{Finalizers.Name, wrong})
		says := func(text string) bool { return strings.Contains(err.Error(), text) }
		if err == nil || !says(`"`+wrong+`"`) || !says("csi-drivers") {
			t.Errorf("the error for %q must quote it and list the right names, and is: %v", wrong, err)
		}
	}
}

func TestHandles(t *testing.T) {
	certificates := schema.GroupResource{Group: "cert-manager.io", Resource: "certificates"}
	without := func(info Info) Status { return Status{Off: []SwitchedOff{{Name: info.Name}}} }
	tests := []struct {
		name     string
		status   Status
		resource schema.GroupResource
		want     bool
	}{
		{"all run", Status{}, certificates, true},
		{"its stand-in is off", without(CertManager), certificates, false},
		{"another stand-in is off", without(ExternalSecrets), certificates, true},
		{"another group", Status{}, schema.GroupResource{Group: "example.com", Resource: "certificates"}, false},
	}
	for _, test := range tests {
		if got := test.status.Handles(test.resource); got != test.want {
			t.Errorf("%s: got %v, want %v", test.name, got, test.want)
		}
	}
}
