package cli

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/config"
)

// protectInputs keeps --report-file from destroying anything that the command reads. It may replace any other file.
func (f *rehearsalFlags) protectInputs(c *cobra.Command, args []string) error {
	if len(f.reportFiles) == 0 {
		return nil
	}
	for _, given := range f.reportFiles {
		_, path, _ := strings.Cut(given, "=")
		c.SetContext(manifest.WithOutputs(c.Context(), path))
	}
	// A manifest.Reader checks what it reads under that context. These are the inputs that are read otherwise.
	inputs := append(f.connection.ToRawKubeConfigLoader().ConfigAccess().GetLoadingPrecedence(), f.config)
	if dir, err := os.Getwd(); err == nil {
		inputs = append(inputs, config.Find(dir))
	}
	if dash := c.ArgsLenAtDash(); dash >= 0 { // a program, which may read any file that it is given
		for _, arg := range args[dash:] {
			_, value, _ := strings.Cut(arg, "=")
			inputs = append(inputs, arg, value)
		}
	}
	for _, input := range inputs {
		if err := manifest.CheckNotOutput(c.Context(), input); err != nil {
			return err
		}
	}
	return nil
}

func isSnapshot(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close() //nolint:errcheck // read only
	return snapshot.BeginsAsSnapshot(file)
}
