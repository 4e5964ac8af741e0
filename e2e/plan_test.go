package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kubedry/kubedry/internal/change/gitops/chart/charttest"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// charts DIR... serves those charts on loopback. In the files below $WORK/repo it replaces CHARTS_URL with the address
// of their HTTP repository, and CHARTS_OCI with that of their registry.
func charts(ts *testscript.TestScript, _ bool, dirs []string) {
	packages := ts.MkAbs("packages")
	ts.Check(os.Mkdir(packages, 0o700))
	server, err := charttest.Serve(packages, textfmt.Each(dirs, ts.MkAbs)...)
	ts.Check(err)
	ts.Defer(server.Close)
	addresses := strings.NewReplacer("CHARTS_URL", server.URL, "CHARTS_OCI", server.OCI)
	repository := filepath.Join(ts.Getenv("WORK"), "repo")
	ts.Check(filepath.WalkDir(repository, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		return os.WriteFile(path, []byte(addresses.Replace(ts.ReadFile(path))), 0o600)
	}))
}

// commit makes the working directory a Git repository if it is none, and commits all that is in it.
func commit(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Check(ts.Exec("git", "init", "--quiet", "--initial-branch=main"))
	ts.Check(ts.Exec("git", "add", "--all"))
	ts.Check(ts.Exec("git", "-c", "user.name=kubedry", "-c", "user.email=", "commit", "--quiet", "--message=Commit"))
}

// discard puts the working directory back to its last commit.
func discard(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Check(ts.Exec("git", "reset", "--quiet", "--hard"))
	ts.Check(ts.Exec("git", "clean", "--quiet", "--force", "-d"))
}

// edit FILE OLD NEW replaces the first OLD in a file. Both may have \n for the end of a line.
func edit(ts *testscript.TestScript, _ bool, args []string) {
	lines := strings.NewReplacer(`\n`, "\n")
	before, after, found := strings.Cut(ts.ReadFile(args[0]), lines.Replace(args[1]))
	if !found {
		ts.Fatalf("%s does not have %q", args[0], args[1])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(before+lines.Replace(args[2])+after), 0o600))
}
