package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/kubedry/kubedry/internal/cluster/live"
	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/rehearse"
	"github.com/kubedry/kubedry/internal/textfmt"
)

func (f *rehearsalFlags) snapshotCommand() *cobra.Command {
	var helmReleases bool
	c := &cobra.Command{
		Use:   "snapshot FILE",
		Short: "Save a cluster, to rehearse against later or elsewhere",
		Long: `Save a cluster to a file for --against. Secrets' values, and the credentials that are found in other objects, become placeholders.

With --against lab or manifests, or with --horizon, it saves what a twin makes of the source.`,
		Example: `  kubedry snapshot prod.snapshot --context prod
  kubedry drain worker-1 --ignore-daemonsets --against prod.snapshot`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "-" || args[0] == "" {
				return errors.New("snapshot needs one file to write, as in: kubedry snapshot prod.snapshot")
			}
			return nil
		},
		RunE: func(c *cobra.Command, args []string) error { return f.snapshot(c.Context(), args[0], helmReleases) },
	}
	c.Flags().BoolVar(&helmReleases, "helm-releases", false, "Keep the values of Helm's release Secrets, which try needs to upgrade a release. They hold every value that a chart was given")
	return c
}

func (f *rehearsalFlags) snapshot(ctx context.Context, path string, helmReleases bool) error {
	if err := errors.Join(f.validatePlain("snapshot"), snapshot.CheckDestination(path)); err != nil {
		return err
	}
	options, err := f.twinOptions(manifest.WithOutputs(ctx, path), live.Options{Kubelets: true, HelmReleases: helmReleases})
	if err != nil {
		return err
	}
	saved := options.Source.Copy
	if saved == nil || len(options.Source.Manifests) > 0 || f.horizon > 0 || f.version != "" {
		if saved, err = rehearse.Save(ctx, options, f.horizon); err != nil {
			return err
		}
	}
	if err := saved.Redact(helmReleases); err != nil {
		return err
	}
	if err := saved.Save(path); err != nil {
		return fmt.Errorf("saving %s: %w", path, err)
	}
	objects := 0
	for _, list := range saved.Lists {
		objects += len(list.Items)
	}
	lines := fmt.Sprintf("Saved %s to %s.\n", textfmt.Count(objects, "object"), path)
	var unread []string
	for _, gap := range saved.Gaps {
		if gap.Cause != snapshot.Absent {
			unread = append(unread, gap.Name())
		}
	}
	if len(unread) > 0 {
		lines += fmt.Sprintf("Not read, or not everywhere: %s.\n", textfmt.Some(unread, 8))
	}
	if saved.HelmReleases {
		lines += "It has the real values of Helm's releases: keep it as you would a Secret.\n"
	}
	_, err = io.WriteString(f.streams.ErrOut, textfmt.Printable(lines))
	return err
}
