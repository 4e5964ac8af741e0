package helm

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kubedry/kubedry/internal/change/plan"
)

// SubchartDigest is a digest of a local chart's subcharts, which Helm's record of a revision leaves out.
// For an archive it is that of the whole file. It is empty if Helm fetches the subcharts itself.
func (c Command) SubchartDigest() string {
	if len(c.words) == 0 || c.verb == rollback || c.isOn("dependency-update") {
		return ""
	}
	root := c.words[0]
	if info, err := os.Stat(root); err == nil && info.IsDir() {
		root = filepath.Join(root, "charts")
	}
	var parts [][]byte
	// What cannot be read counts as empty. If Helm needs it, Helm fails.
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			content, _ := os.ReadFile(path)
			parts = append(parts, []byte(path), content)
		}
		return nil
	})
	return digestOf(parts...)
}

// CheckRevision returns plan.ErrStale if Helm has made a revision of another chart or other values than the planned
// one. subcharts is the SubchartDigest from before the plan.
//
// A manifest that differs shows nothing by itself, since a chart may draw passwords and read the time.
func (c Command) CheckRevision(made, planned *Revision, subcharts string) error {
	switch {
	case planned == nil || made.Version != planned.Version:
		return fmt.Errorf("%w: Helm would make revision %d of %s", plan.ErrStale, made.Version, c.Release)
	case made.rendersAs(planned), made.inputDigest() == planned.inputDigest() && c.SubchartDigest() == subcharts:
		return nil
	}
	return fmt.Errorf("%w: the chart or its values have changed", plan.ErrStale)
}
