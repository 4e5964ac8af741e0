package fault

import (
	"cmp"
	"context"
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"

	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/textfmt"
)

//go:embed catalogue/*.yaml
var builtIn embed.FS

// Catalogue has faults, by area and then by name.
type Catalogue []Fault

// Load returns the built-in faults, and those of some files and directories. Of two with one name, the later counts.
func Load(ctx context.Context, places ...string) (Catalogue, error) {
	byName := map[string]Fault{}
	add := func(name string, read func() ([]byte, error)) error {
		data, err := read()
		if err != nil {
			return err
		}
		f, err := Parse(data)
		if byName[f.Name] = f; err != nil {
			return fmt.Errorf("%s is not a valid fault file:\n%w", name, err)
		}
		return nil
	}
	own, _ := fs.Glob(builtIn, "catalogue/*") // the pattern is sound
	for _, name := range own {
		if err := add(name, func() ([]byte, error) { return builtIn.ReadFile(name) }); err != nil {
			return nil, err
		}
	}
	for _, place := range places {
		for _, name := range filesAt(place) {
			if err := add(name, func() ([]byte, error) { return new(manifest.Reader).Bytes(ctx, name) }); err != nil {
				return nil, err
			}
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b Fault) int { return cmp.Or(ByArea(a, b), cmp.Compare(a.Name, b.Name)) }), nil
}

// filesAt returns the fault files of a directory. Any other place is taken to be one.
func filesAt(place string) (names []string) {
	entries, err := os.ReadDir(place)
	if err != nil {
		return []string{place}
	}
	for _, entry := range entries {
		if slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(entry.Name())) {
			names = append(names, filepath.Join(place, entry.Name()))
		}
	}
	return names
}

// ByArea orders faults as they can be stacked.
func ByArea(a, b Fault) int { return slices.Index(Areas, a.Area) - slices.Index(Areas, b.Area) }

// Named returns the fault of that name, or an error with the names that are near it.
func (c Catalogue) Named(name string) (Fault, error) {
	var near []string
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) })
	for _, f := range c {
		if f.Name == name {
			return f, nil
		}
		if levenshtein.ComputeDistance(f.Name, name) <= 3 || slices.ContainsFunc(words, func(word string) bool { return len(word) > 2 && strings.Contains(f.Name, word) }) {
			near = append(near, f.Name)
		}
	}
	if len(near) == 0 {
		return Fault{}, fmt.Errorf("there is no fault %q; kubedry drill list shows them all", name)
	}
	slices.SortStableFunc(near, func(a, b string) int {
		return levenshtein.ComputeDistance(a, name) - levenshtein.ComputeDistance(b, name)
	})
	return Fault{}, fmt.Errorf("there is no fault %q. Near it: %s", name, textfmt.Some(near, 5))
}
