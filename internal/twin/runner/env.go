package runner

import (
	"maps"
	"slices"
	"strings"
)

// joinEnv returns the variables of several lists, by name. Of two with one name, the later counts.
func joinEnv(lists ...[]string) []string {
	byName := map[string]string{}
	for _, variable := range slices.Concat(lists...) {
		name, _, _ := strings.Cut(variable, "=")
		byName[name] = variable
	}
	return slices.Sorted(maps.Values(byName))
}
