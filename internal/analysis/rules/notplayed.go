package rules

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func init() { register(Rule{Name: "notplayed", Serves: onlyRehearsal, BlindSpots: newSettings}) }

// newSettings states the limit of every verdict, once, if the change gives an application another setting.
// A new image is left to the twin, which lists it as an assumption.
func newSettings(e *evidence.Case) []BlindSpot {
	ran := NewRealOperators(e)
	writes := kube.Filter(e.Changes(), func(write report.Change) bool { return !ran.hasRun(write.Object) })
	first := slices.IndexFunc(writes, changesSetting)
	if first < 0 {
		return nil
	}
	const summary = "No application runs in the twin, so what they make of new values is not known."
	return []BlindSpot{{Object: writes[first].Object, Summary: summary}}
}

var containerSetting = regexp.MustCompile(`[cC]ontainers\[\d+\]\.(env|args)`)

// changesSetting is false for a new ConfigMap, and for the loss of a ConfigMap, which the next pods try.
func changesSetting(write report.Change) bool {
	return slices.ContainsFunc(write.Fields, func(field string) bool {
		if write.Object.Is(kube.KindConfigMap, kube.KindSecret) {
			return !strings.HasPrefix(field, "metadata.")
		}
		return write.Object.Is(runsPods...) && containerSetting.MatchString(field)
	})
}
