package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestPages runs each page of the docs that has a console block.
func TestPages(t *testing.T) {
	var pages []string
	dir := t.TempDir()
	for _, glob := range []string{"docs/*.md", "docs/*/*.md"} {
		more, _ := fs.Glob(os.DirFS(".."), glob) // the pattern is sound
		pages = append(pages, more...)
	}
	for _, name := range pages {
		text, err := os.ReadFile("../" + name)
		script := "page $REPO/" + name + "\n"
		if bytes.Contains(bytes.Join(consoleBlock.FindAll(text, -1), nil), []byte(" helm ")) {
			script = "[!exec:helm] skip\n" + script
		}
		if err == nil && consoleBlock.Match(text) {
			err = os.WriteFile(filepath.Join(dir, filepath.Base(name)+".txtar"), []byte(script), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	runScripts(t, dir)
}

var consoleBlock = regexp.MustCompile("(?s)```console(\n.*?)\n```")

// page FILE runs the commands of a page's console blocks in one shell, beside the examples.
// Each command must print the lines that follow it, in order, where … is any text.
// A line that is wrapped as in a report counts as one line. A command with no lines after it must succeed.
func page(ts *testscript.TestScript, _ bool, args []string) {
	const ended = "\n@ended "
	var steps [][]string
	script := "exec 2>&1; ln -s \"$REPO/examples\" .; unset KUBECONFIG\n"
	for _, block := range consoleBlock.FindAllStringSubmatch(ts.ReadFile(args[0]), -1) {
		for _, step := range strings.Split(strings.ReplaceAll(block[1], "\n         ", " "), "\n$ ")[1:] {
			steps = append(steps, strings.Split(step, "\n"))
			script += fmt.Sprintf("%s\nprintf '%s%%s\n' $?\n", steps[len(steps)-1][0], ended)
		}
	}
	ts.Check(ts.Exec("sh", "-c", script))
	blanks := regexp.MustCompile(`[ \t\r]+`)
	rest := blanks.ReplaceAllString(ts.ReadFile("stdout"), " ")
	for _, step := range steps {
		var output, status, wanted string
		output, rest, _ = strings.Cut(rest, ended)
		status, rest, _ = strings.Cut(rest, "\n")
		for _, line := range step[1:] {
			literal := regexp.QuoteMeta(blanks.ReplaceAllString(line, " "))
			wanted += "^ ?" + strings.ReplaceAll(literal, "…", ".*") + " ?$(?s:.*)"
		}
		if !regexp.MustCompile("(?m)"+wanted).MatchString(output) || wanted == "" && status != "0" {
			ts.Fatalf("%s: exit status %s and other output than the page's:\n%s", step[0], status, output)
		}
	}
}
