package cli

import (
	"github.com/spf13/cobra"

	"github.com/kubedry/kubedry/internal/kube/standins"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// standInList is the output of the command stand-ins. Its JSON form is a public contract.
type standInList []standInEntry

type standInEntry struct {
	Name        string `json:"name"`
	StandsInFor string `json:"standsInFor"`
}

func (list standInList) String() string {
	rows := [][]string{{"NAME", "STANDS IN FOR"}}
	for _, entry := range list {
		rows = append(rows, []string{entry.Name, entry.StandsInFor})
	}
	return textfmt.Columns("", rows)
}

func newStandInsCommand(con *console) *cobra.Command {
	var format plainFormat
	c := &cobra.Command{
		Use:   "stand-ins",
		Short: "List what a twin simulates in place of operators, webhooks and cloud services",
		Long: `List a twin's stand-ins. Each does the work of software that a real cluster runs and a twin cannot.
--without-stand-in NAME switches one off.`,
		Example: `  kubedry stand-ins
  kubedry drain worker-1 --ignore-daemonsets --without-stand-in node-autoscaler`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			var list standInList
			for _, info := range standins.All {
				list = append(list, standInEntry{Name: info.Name, StandsInFor: info.StandsInFor})
			}
			return format.print(con, list)
		},
	}
	format.addTo(c)
	acceptGlobalFlags(c)
	return c
}
