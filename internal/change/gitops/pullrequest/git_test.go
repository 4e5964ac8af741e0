package pullrequest

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func runGit(t *testing.T, commands ...string) {
	t.Helper()
	for _, line := range commands {
		args := append([]string{"-c", "user.name=kubedry", "-c", "user.email="}, strings.Fields(line)...)
		if output, err := exec.Command("git", args...).CombinedOutput(); err != nil {
			t.Fatalf("git %s: %v\n%s", line, err, output)
		}
	}
}

// enterRepository makes a repository whose ConfigMap has the value first at the tag v1, and later on main. The branch
// feature starts at that tag, has the value feature, and is checked out.
func enterRepository(t *testing.T, more string) {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("it needs git")
	}
	set := func(value string) { write(t, ".", "-- web/a.yaml --\n"+configMap("a", "a: "+value)) }
	enter(t, "-- .gitattributes --\nweb export-ignore\n"+more, "")
	set("first")
	runGit(t, "init --initial-branch=main", "add --all", "commit --message=first", "tag v1", "branch feature")
	set("later")
	runGit(t, "commit --all --message=later", "checkout feature")
	set("feature")
	runGit(t, "commit --all --message=feature")
}

func checkPlan(t *testing.T, options Options, want ...string) {
	t.Helper()
	_, merge, err := render(t, options)
	checkLines(t, describe(merge, err), want...)
}

func TestBaseRevisions(t *testing.T) {
	enterRepository(t, "")
	checkPlan(t, Options{}, `base .*"first"`, `head .*"feature"`)
	checkPlan(t, Options{Base: "main"}, `base .*"later"`)
	checkPlan(t, Options{Base: "main..."}, `base .*"first"`)
	checkPlan(t, Options{Base: "mian"}, `error --base: "mian" is no revision.*Check its spelling`)
	checkPlan(t, Options{Base: "--output=file"}, `error --base: "--output=file" is no revision`)

	t.Chdir("web")
	checkPlan(t, Options{}, `base Path web .*"first"`)
	runGit(t, "branch --move main trunk")
	checkPlan(t, Options{}, "error the repository has no default branch.*--base")

	t.Chdir(t.TempDir())
	checkPlan(t, Options{}, "error . is in no Git repository")
}

func TestShallowClones(t *testing.T) {
	enterRepository(t, "")
	origin, _ := os.Getwd()
	t.Chdir(t.TempDir())
	runGit(t, "clone --depth=1 file://"+origin+" .")
	const advice = ".*shallow clone.*fetch-depth: 0"
	checkPlan(t, Options{}, "error there is nothing to compare with"+advice)
	checkPlan(t, Options{Base: "HEAD^"}, "error --base: "+advice)
	runGit(t, "fetch --depth=1 origin main:refs/remotes/origin/main")
	checkPlan(t, Options{Base: "origin/main..."}, "error origin/main and HEAD have no merge base"+advice)
}

func TestPinnedRevisions(t *testing.T) {
	following := func(revision string) string {
		return "-- app.yaml --\n" + application("web", "source: {"+thisRepository+", path: web, targetRevision: "+
			revision+"}")
	}
	enterRepository(t, following("v1"))
	options := Options{Paths: []string{"app.yaml"}}
	checkPlan(t, options, `head Application .*"first"`, "!alters", "assumed These follow a revision.*argocd/web")
	write(t, ".", following("main"))
	checkPlan(t, options, `base Application .*"first"`, `head Application .*"feature"`)
}

func TestTheCheckoutIsOnlyRead(t *testing.T) {
	enterRepository(t, "")
	write(t, ".", "-- web/new.yaml --\n"+configMap("new"))
	state := func() string {
		var files strings.Builder
		err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
			data, _ := os.ReadFile(path)
			fmt.Fprintf(&files, "%s %x\n", path, sha256.Sum256(data))
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
		return files.String()
	}
	before := state()
	request, merge, err := render(t, Options{})
	checkLines(t, describe(merge, err), "head .*default/new ")
	if after := state(); after != before {
		t.Errorf("the files were\n%s\nand are\n%s", before, after)
	}
	request.Close()
	if _, err := os.Stat(request.tempDir); err == nil {
		t.Error("the copy of the base is left behind")
	}
}
