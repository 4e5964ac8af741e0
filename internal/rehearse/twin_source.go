package rehearse

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/kube/release"
	"github.com/kubedry/kubedry/internal/report"
)

// describeSource says what was rehearsed against, and what that rests on.
func describeSource(src source.Source, gaps snapshot.Gaps, before *observe.State, twinVersion string) (report.Source, []report.Assumption) {
	about := src.Describe()
	about.Nodes, about.Pods = len(before.Nodes), len(before.Pods)
	var notes []report.Assumption
	if about.Version == "" {
		about.Version = twinVersion
	} else if strings.TrimPrefix(about.Version, "v") != strings.TrimPrefix(twinVersion, "v") {
		about.PlayedOn = twinVersion
	}
	if nearest, exact := release.Nearest(ptr.Deref(src.Copy, snapshot.Snapshot{Version: twinVersion}).Version); !exact && nearest == twinVersion {
		notes = append(notes, report.Assumption{
			Summary:  fmt.Sprintf("A twin can be Kubernetes %s, so the nearest, %s, stands in for the source's version", release.Range(), release.Minor(nearest)),
			Subjects: []string{cmp.Or(src.Copy.Version, "the dump does not tell it")},
		})
	}
	var unread, absent []string
	for _, gap := range gaps {
		if gap.Cause == snapshot.NoneInDump {
			absent = append(absent, gap.Name())
		} else if gap.Cause != snapshot.Aggregated {
			unread = append(unread, gap.Name())
		}
	}
	if len(unread) > 0 {
		notes = append(notes, report.Assumption{Summary: "These were not read, or not everywhere. What running pods use of them is taken to exist", Subjects: unread})
	}
	if len(absent) > 0 {
		notes = append(notes, report.Assumption{Summary: "The dump has none of these, and the cluster is taken to have none", Subjects: absent})
	}
	return about, notes
}
