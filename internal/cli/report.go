package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/rehearse/sweep"
	"github.com/kubedry/kubedry/internal/render"
)

func newReportCommand(con *console) *cobra.Command {
	const example = "  kubedry report merge 0.json 1.json 2.json 3.json"
	c := &cobra.Command{
		Use:     "report",
		Short:   "Work with saved reports",
		Example: example,
		Args:    cobra.NoArgs,
		RunE:    showHelp,
	}
	acceptGlobalFlags(c)

	var output reportFlags
	merge := &cobra.Command{
		Use:   "merge FILE...",
		Short: "Join the JSON reports of a sweep's shards",
		Long: `Join the JSON reports of a sweep's shards. The file - is standard input.
If a shard is missing the verdict is unknown, unless another shard is unsafe.`,
		Example: example,
		Args:    cobra.MinimumNArgs(1),
		RunE:    func(c *cobra.Command, files []string) error { return mergeReports(c, con, &output, files) },
	}
	output.addTo(merge)
	c.AddCommand(merge)
	return c
}

func mergeReports(c *cobra.Command, con *console, output *reportFlags, files []string) error {
	if err := output.parse(c); err != nil {
		return err
	}
	var merger sweep.Merger
	for _, file := range files {
		data, err := readInput(c.Context(), &manifest.Reader{Stdin: con.In}, file)
		if err != nil {
			return err
		}
		if err := merger.Add(data); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
	}
	whole := merger.Whole()
	return output.publish(con, whole.Verdict, render.Sweep(whole))
}
