package kubectl

import (
	"slices"
	"strings"
)

// DeletesAll reports whether the line deletes whatever it finds: with --all, or by a selector that says nothing.
func (l Line) DeletesAll() bool {
	return (l.verb() == "delete" || l.Intent().Prunes()) && (l.isSet("all") || l.hasEmptySelector()) || l.verb() == "drain" && l.hasEmptySelector()
}

func (l Line) hasEmptySelector() bool {
	given := slices.ContainsFunc(l.Flags, func(f Flag) bool { return f.Name == "selector" || f.Name == "field-selector" })
	return given && strings.Trim(l.value("selector")+l.value("field-selector"), ", \t\n") == ""
}

// ForcesConflicts reports whether the line has --force-conflicts.
func (l Line) ForcesConflicts() bool { return l.isSet("force-conflicts") }

// Writes returns the part of inv that makes its plain writes. Of a drain that is the cordon.
// kubectl knows --force-conflicts only with --server-side, so elsewhere that is left to the caller.
func (inv Invocation) Writes() Invocation {
	drains, serverSide := inv.verb() == "drain", inv.isSet("server-side")
	if drains {
		inv.Path = []string{"cordon"}
	}
	inv.Flags = slices.DeleteFunc(slices.Clone(inv.Flags), func(f Flag) bool {
		return drains && f.Name != "selector" || f.Name == "force-conflicts" && !serverSide
	})
	return inv
}
