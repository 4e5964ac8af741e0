package cli

import (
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

type snapshotCommand struct {
	con          *console
	source       *sourceFlags
	twin         twinFlags
	horizon      horizonFlag
	config       configFlag
	helmReleases bool
}

func newSnapshotCommand(con *console) *cobra.Command {
	s := &snapshotCommand{con: con, source: newSourceFlags()}
	c := &cobra.Command{
		Use:   "snapshot FILE",
		Short: "Save a cluster, to rehearse against later or elsewhere",
		Long: `Save a cluster to a file for --against.
The values of Secrets, and the credentials that are found in other objects, are replaced by placeholders.

With --against lab or manifests, --kubernetes-version or --horizon, it starts a twin and saves the twin's state.`,
		Example: `  kubedry snapshot prod.snapshot --context prod
  kubedry drain worker-1 --ignore-daemonsets --against prod.snapshot`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "-" || args[0] == "" {
				return errors.New("snapshot needs one file to write, as in: kubedry snapshot prod.snapshot")
			}
			return nil
		},
		RunE: func(c *cobra.Command, args []string) error { return s.run(c, args[0]) },
	}
	s.source.addTo(c)
	s.twin.addTo(c)
	s.horizon.addTo(c)
	c.Flag("horizon").Usage = "Play this much cluster time before saving"
	s.config.addTo(c)
	c.Flags().BoolVar(&s.helmReleases, "helm-releases", false,
		"Keep the values of Helm's release Secrets, which try needs to upgrade a release. "+
			"They hold every value that a chart was given")
	// Nothing goes to standard output, so a script that asks every command for JSON is satisfied.
	c.Flags().AddFlagSet(hiddenFlags(new(plainFormat).addTo))
	return c
}

func (s *snapshotCommand) run(c *cobra.Command, path string) error {
	if err := snapshot.CheckDestination(path); err != nil {
		return err
	}
	c.SetContext(manifest.WithOutputs(c.Context(), path))
	if err := parseGroups(c, s.source, &s.twin, &s.horizon, &s.config); err != nil {
		return err
	}
	ctx := c.Context()
	options, err := s.twin.options(ctx, s.con, s.config.assumptions)
	if err != nil {
		return err
	}
	src, err := s.source.read(ctx, s.con, live.Options{Kubelets: true, HelmReleases: s.helmReleases})
	if err != nil {
		return err
	}
	options.StartFrom(src)
	saved := options.Source.Copy
	needsTwin := saved == nil || len(src.Manifests) > 0 || s.horizon.limit > 0 || s.twin.version != "" ||
		options.RunsOperators()
	if needsTwin {
		played, err := rehearse.Save(ctx, options, s.horizon.limit)
		if err != nil {
			return err
		}
		if played.GivenUp != "" {
			s.con.say("The snapshot lacks the work of an operator.\n" + played.GivenUp)
		}
		saved = played.Snapshot
	}
	if err := saved.Redact(s.helmReleases); err != nil {
		return err
	}
	if err := saved.Save(path); err != nil {
		return fmt.Errorf("saving %s: %w", path, err)
	}
	_, err = io.WriteString(s.con.ErrOut, textfmt.Printable(describeSaved(saved, path)))
	return err
}

func describeSaved(saved *snapshot.Snapshot, path string) string {
	objects := 0
	for _, list := range saved.Lists {
		objects += len(list.Items)
	}
	lines := fmt.Sprintf("Saved %s to %s.\n", textfmt.Count(objects, "object"), path)
	var unread []string
	for _, gap := range saved.Gaps {
		if gap.Cause != snapshot.NoneInDump {
			unread = append(unread, gap.Name())
		}
	}
	if len(unread) > 0 {
		lines += fmt.Sprintf("Not read, or not everywhere: %s.\n", textfmt.Some(unread, 8))
	}
	if saved.HelmReleases {
		lines += "It has the real values of Helm's releases: keep it as you would a Secret.\n"
	}
	return lines
}
