package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// prove [FLAG... --] ARG... runs a kubectl command with --find-fix against $WORK/cluster, and wants it unsafe with a
// fix. The flags are kubedry's own. It then does what a user would: it applies the patch, runs the commands, and wants
// the change to be safe. Standard output becomes the fix's summary, its commands and its patch.
func prove(ts *testscript.TestScript, _ bool, args []string) {
	flags, change := []string{"--against", filepath.Join(ts.Getenv("WORK"), "cluster")}, args
	if dash := slices.Index(args, "--"); dash >= 0 {
		flags, change = append(flags, args[:dash]...), args[dash+1:]
	}
	before := manifestsIn(ts)
	status(ts, false, slices.Concat([]string{"1", "kubedry"}, change, flags, []string{"--find-fix", "--report=json"}))
	conforms(ts, false, []string{"report", "stdout"})
	var r report.Report
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &r))
	fix := r.ProvenFix
	if fix == nil {
		ts.Fatalf("no fix was proven: %+v\n%s", r.FixSearch, digest(r))
	}
	if !maps.Equal(before, manifestsIn(ts)) {
		ts.Fatalf("--find-fix has changed a file")
	}

	if fix.Patch != "" {
		ts.Check(os.WriteFile(ts.MkAbs("fix.patch"), []byte(fix.Patch), 0o600))
		ts.Check(ts.Exec("git", "-C", filepath.Join(".", fix.Directory), "apply", ts.MkAbs("fix.patch")))
	}
	again := slices.Concat(change, flags)
	if len(fix.Commands) > 0 {
		last := "kubectl " + strings.Join(textfmt.Each(change, textfmt.ShellWord), " ")
		script := strings.Join(append(slices.Clone(fix.Commands), last), " && ")
		again = slices.Concat([]string{"try"}, flags, []string{"--", "sh", "-c", script})
	}
	status(ts, false, append([]string{"0", "kubedry"}, again...))
	_, _ = fmt.Fprintf(ts.Stdout(), "%s\n%s\n%s", fix.Summary, strings.Join(fix.Commands, "\n"), fix.Patch)
}

// manifestsIn returns the content of a script's YAML and JSON files, by their paths.
func manifestsIn(ts *testscript.TestScript) map[string]string {
	files := map[string]string{}
	ts.Check(filepath.WalkDir(ts.Getenv("WORK"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == "home" {
			return filepath.SkipDir
		}
		if extension := filepath.Ext(path); extension == ".yaml" || extension == ".json" {
			files[path] = ts.ReadFile(path)
		}
		return err
	}))
	return files
}
