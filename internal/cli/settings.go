package cli

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/config"
	"github.com/kubedry/kubedry/internal/textfmt"
	"github.com/kubedry/kubedry/internal/twin/assume"
)

// findConfig is for rehearsals. A command that reads or changes a real cluster for its own sake takes only the file that --config names.
func (f *rehearsalFlags) findConfig() {
	dir, err := os.Getwd()
	if f.set.Changed("config") || err != nil {
		return
	}
	if f.config = config.Find(dir); f.config != "" {
		fmt.Fprintln(f.streams.ErrOut, textfmt.Printable("Using "+f.config))
	}
}

// readConfig adds the file's accepted findings to the policy, and keeps its assumptions.
func (f *rehearsalFlags) readConfig() error {
	if f.config == "" {
		return nil
	}
	data, err := new(manifest.Reader).Bytes(context.Background(), f.config)
	if err != nil {
		return fmt.Errorf("--config: %w", err)
	}
	rules, accepted, err := config.Parse(data)
	if err != nil {
		return fmt.Errorf("%s: %w", f.config, err)
	}
	f.configured, f.policy.Allow = rules, slices.Concat(accepted, f.policy.Allow)
	return nil
}

// assumptions has those of --assume, and then those of the config file.
func (f *rehearsalFlags) assumptions(ctx context.Context) (file assume.File, err error) {
	if f.assume != "" {
		data, err := new(manifest.Reader).Bytes(ctx, f.assume)
		if err != nil {
			return file, fmt.Errorf("--assume: %w", err)
		}
		if file, err = assume.Parse(data); err != nil {
			return file, fmt.Errorf("--assume %s: %w", f.assume, err)
		}
	}
	file.Images, file.Nodes = append(file.Images, f.configured.Images...), append(file.Nodes, f.configured.Nodes...)
	return file, nil
}
