package rules

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

func init() {
	register(Rule{Name: "secretplaceholders", Serves: onlyRehearsal, BlindSpots: overwrittenPlaceholders})
}

// overwrittenPlaceholders says why a Secret of a copy counts as updated, even if it got the values that it really has.
func overwrittenPlaceholders(e *evidence.Case) []BlindSpot {
	if !e.Twin.Copied {
		return nil
	}
	var secrets []string
	for _, q := range e.Change.Requests() {
		if q.Object.Is(kube.KindSecret) && q.Action == report.Updated && overwritesValue(q) {
			if name := q.Object.String(); !slices.Contains(secrets, name) {
				secrets = append(secrets, name)
			}
		}
	}
	if len(secrets) == 0 {
		return nil
	}
	return []BlindSpot{{Summary: "The twin has only placeholders for the values of " + textfmt.Some(secrets, 3) +
		", so it takes any value that is written there for a new one."}}
}

// overwritesValue reports whether an update gave a key of a Secret another value.
// To add a key or to remove one is a real change, whatever the values are.
func overwritesValue(q change.Request) bool {
	before, after := q.Replaced(), q.Written()
	return slices.ContainsFunc(q.Fields, func(field string) bool {
		key, inData := strings.CutPrefix(field, "data.")
		return inData && hasDataKey(before, key) && hasDataKey(after, key)
	})
}

func hasDataKey(secret *unstructured.Unstructured, key string) bool {
	_, found, _ := unstructured.NestedFieldNoCopy(secret.Object, "data", key)
	return found
}
