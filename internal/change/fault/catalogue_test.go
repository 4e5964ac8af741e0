package fault

import (
	"slices"
	"testing"
)

// A symptom that only one fault has would name that fault to anyone who has read the list.
func TestBuiltInFaultsShareTheirSymptoms(t *testing.T) {
	catalogue, err := loadBuiltIn()
	if err != nil {
		t.Fatal(err)
	}
	// Nothing else in the catalogue looks like these. Their symptoms name no object that is to blame.
	unique := []string{"budget-blocks-drain", "disk-pressure", "namespace-finalizer", "rolebinding-deleted"}
	for _, f := range catalogue {
		isShared := slices.ContainsFunc(catalogue, func(other Fault) bool {
			return other.Name != f.Name && other.Symptom == f.Symptom
		})
		if isShared == slices.Contains(unique, f.Name) {
			t.Errorf("%s shares its symptom: %t", f.Name, isShared)
		}
		if len(f.Diagnosis) < 2 {
			t.Errorf("the diagnosis of %s does not show first its symptom and then its cause", f.Name)
		}
	}
}

func TestAFaultWithoutADiagnosisHasThatOfItsHints(t *testing.T) {
	f := Fault{Hints: []Hint{{Look: "kubectl get pods", If: "one is Pending", Then: "It has no node."}}}
	texts, err := (&Injection{Fault: f}).Texts()
	want := []Observation{{"kubectl get pods", "one is Pending"}}
	if err != nil || !slices.Equal(texts.Diagnosis, want) {
		t.Errorf("got %+v and %v", texts.Diagnosis, err)
	}
}
