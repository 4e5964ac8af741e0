package kubectl

import (
	"slices"
	"strings"

	"github.com/kubedry/kubedry/internal/kube"
)

// DeletesAll reports whether the line deletes or drains whatever it finds, by --all or by an empty selector.
func (l Line) DeletesAll() bool {
	switch {
	case l.verb() == "delete", l.Intent().Prunes():
		return l.isSet("all") || l.hasEmptySelector()
	case l.verb() == "drain":
		return l.hasEmptySelector()
	default:
		return false
	}
}

// hasEmptySelector reports whether a selector was given that matches everything, as an unset shell variable does.
func (l Line) hasEmptySelector() bool {
	isSelector := func(f Flag) bool { return f.Name == "selector" || f.Name == "field-selector" }
	selectors := l.value("selector") + l.value("field-selector")
	return slices.ContainsFunc(l.Flags, isSelector) && strings.Trim(selectors, ", \t\n") == ""
}

// ForcesConflicts reports whether the line has --force-conflicts.
func (l Line) ForcesConflicts() bool { return l.isSet("force-conflicts") }

// Writes returns the invocation whose dry run gives the writes of inv. For a drain that is the cordon of its nodes.
// kubectl takes --force-conflicts only with --server-side. Without that, the flag is dropped and left to the caller.
func (inv Invocation) Writes() Invocation {
	if inv.verb() == "drain" {
		inv.Path = []string{"cordon"}
		inv.Flags = kube.Filter(inv.Flags, func(f Flag) bool { return f.Name == "selector" })
	}
	if !inv.isSet("server-side") {
		inv.Flags = kube.Filter(inv.Flags, func(f Flag) bool { return f.Name != "force-conflicts" })
	}
	return inv
}
