package cli

import (
	"context"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/kubedry/kubedry/internal/change/fault"
)

// catalogueFlag is --faults, which adds to the catalogue of faults.
type catalogueFlag struct{ paths []string }

func (f *catalogueFlag) addTo(c *cobra.Command) {
	c.PersistentFlags().StringArrayVar(&f.paths, "faults", nil,
		"A fault file, or a directory of them, to add to the built-in faults and those in KUBEDRY_HOME/faults")
}

// load returns the built-in faults, those in the user's home, and those of the flag.
func (f *catalogueFlag) load(ctx context.Context) (fault.Catalogue, error) {
	paths := f.paths
	own := filepath.Join(home(), "faults")
	if _, err := os.Stat(own); err == nil {
		paths = append([]string{own}, paths...)
	}
	return fault.Load(ctx, paths...)
}
