package analysis

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/analysis/rules"
	"github.com/kubedry/kubedry/internal/kube"
)

// mergeGroups has each rule with a Merge function make one finding of each of its groups.
// The findings that become blind spots stay apart.
func mergeGroups(findings []finding) []finding {
	type groupOfRule struct {
		rule  *rules.Rule
		group rules.Group
	}
	merges := func(f finding) bool { return f.rule.Merge != nil && f.unknownBecause == "" }
	members := map[groupOfRule][]rules.Finding{}
	for _, f := range kube.Filter(findings, merges) {
		key := groupOfRule{f.rule, f.Group}
		members[key] = append(members[key], f.Finding)
	}
	var merged []finding
	for _, f := range findings {
		key := groupOfRule{f.rule, f.Group}
		if !merges(f) {
			merged = append(merged, f)
		} else if group, isFirst := members[key]; isFirst {
			delete(members, key)
			merged = append(merged, finding{Finding: f.rule.Merge(group), rule: f.rule, members: group})
		}
	}
	return merged
}

// dropRedundant drops the findings that an error says more about, even if that error becomes a blind spot.
func dropRedundant(findings []finding) []finding {
	isError := map[rules.Key]bool{}
	isExplained, needsNoFallback := sets.New[rules.Key](), sets.New[rules.Key]()
	for _, f := range findings {
		isExplained.Insert(f.Explains...)
		if !f.Warning {
			isError[rules.Key{Code: f.Code, Object: f.Object}] = true
		}
		if !f.Warning && !f.Fallback && f.unknownBecause == "" {
			needsNoFallback.Insert(rules.Key{Code: f.Code, Object: f.Object})
		}
	}
	return kube.Filter(findings, func(f finding) bool {
		own := rules.Key{Code: f.Code, Object: f.Object}
		onlyFollows := len(f.Explains) == 0 && isExplained.Has(own) || f.Fallback && needsNoFallback.Has(own)
		return !onlyFollows && !slices.ContainsFunc(f.RedundantWith, func(key rules.Key) bool { return isError[key] })
	})
}

// dropRepeats keeps the first of the findings that have one code, severity, object and group.
func dropRepeats(findings []finding) []finding {
	type identity struct {
		rules.Key
		warning bool
		group   rules.Group
	}
	seen := map[identity]bool{}
	return kube.Filter(findings, func(f finding) bool {
		id := identity{rules.Key{Code: f.Code, Object: f.Object}, f.Warning, f.Group}
		repeated := seen[id]
		seen[id] = true
		return !repeated
	})
}
