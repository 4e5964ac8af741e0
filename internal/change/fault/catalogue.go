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

// Catalogue is a list of faults, sorted by area and then by name.
type Catalogue []Fault

// Load returns the built-in faults, and those in the given files and directories.
// If two faults have the same name, the later one replaces the earlier.
func Load(ctx context.Context, paths ...string) (Catalogue, error) {
	byName := map[string]Fault{}
	add := func(files []string, read func(name string) ([]byte, error)) error {
		for _, name := range files {
			data, err := read(name)
			if err != nil {
				return err
			}
			f, err := Parse(data)
			if err != nil {
				return fmt.Errorf("%s is not a valid fault file:\n%w", name, err)
			}
			byName[f.Name] = f
		}
		return nil
	}
	builtInFiles, _ := fs.Glob(builtIn, "catalogue/*") // only a bad pattern is an error
	if err := add(builtInFiles, builtIn.ReadFile); err != nil {
		return nil, err
	}
	readUserFile := func(name string) ([]byte, error) { return new(manifest.Reader).Bytes(ctx, name) }
	for _, path := range paths {
		if err := add(filesAt(path), readUserFile); err != nil {
			return nil, err
		}
	}
	catalogue := slices.SortedFunc(maps.Values(byName), func(a, b Fault) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortStableFunc(catalogue, ByArea)
	return catalogue, nil
}

// filesAt returns the fault files in a directory. Any other path is taken to be a fault file itself.
func filesAt(path string) []string {
	entries, err := os.ReadDir(path)
	if err != nil {
		return []string{path}
	}
	var names []string
	for _, entry := range entries {
		if slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(entry.Name())) {
			names = append(names, filepath.Join(path, entry.Name()))
		}
	}
	return names
}

// ByArea compares faults by the order of Areas.
func ByArea(a, b Fault) int { return slices.Index(Areas, a.Area) - slices.Index(Areas, b.Area) }

// Named returns the fault of that name, or an error that suggests similar names.
func (c Catalogue) Named(name string) (Fault, error) {
	var similar []string
	for _, f := range c {
		if f.Name == name {
			return f, nil
		}
		if resembles(f.Name, name) {
			similar = append(similar, f.Name)
		}
	}
	if len(similar) == 0 {
		return Fault{}, fmt.Errorf("there is no fault %q; kubedry drill list shows them all", name)
	}
	slices.SortStableFunc(similar, func(a, b string) int {
		return levenshtein.ComputeDistance(a, name) - levenshtein.ComputeDistance(b, name)
	})
	return Fault{}, fmt.Errorf("there is no fault %q. Near it: %s", name, textfmt.Some(similar, 5))
}

// resembles reports whether what a user typed is a misspelling of a name, or shares a word with it.
func resembles(name, typed string) bool {
	const maxTypos, minWordLength = 3, 3
	if levenshtein.ComputeDistance(name, typed) <= maxTypos {
		return true
	}
	words := strings.FieldsFunc(strings.ToLower(typed), func(r rune) bool { return !unicode.IsLetter(r) })
	return slices.ContainsFunc(words, func(word string) bool {
		return len(word) >= minWordLength && strings.Contains(name, word)
	})
}
