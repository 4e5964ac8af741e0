package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestExperimentPages runs each page of docs/experiments.
func TestExperimentPages(t *testing.T) {
	pages, err := filepath.Glob("../../docs/experiments/*.md")
	if len(pages) == 0 {
		t.Fatal("no pages", err)
	}
	dir := t.TempDir()
	for _, name := range pages {
		name = filepath.Base(name)
		if err := os.WriteFile(filepath.Join(dir, name+".txtar"), []byte("page $REPO/docs/experiments/"+name+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	runScripts(t, dir)
}

var consoleBlock = regexp.MustCompile("(?s)```console(\n.*?)\n```")

// page FILE runs the commands of a page's console blocks in one shell, at the root of the repository. Each must
// print the lines that follow it, in order, where … is any text. One that is followed by none must succeed.
func page(ts *testscript.TestScript, _ bool, args []string) {
	const ended = "\n@ended "
	var steps [][]string
	script := "exec 2>&1; cd \"$REPO\"\n"
	for _, block := range consoleBlock.FindAllStringSubmatch(ts.ReadFile(args[0]), -1) {
		for _, step := range strings.Split(block[1], "\n$ ")[1:] {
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
			wanted += "^ ?" + strings.ReplaceAll(regexp.QuoteMeta(blanks.ReplaceAllString(line, " ")), "…", ".*") + " ?$(?s:.*)"
		}
		if !regexp.MustCompile("(?m)"+wanted).MatchString(output) || wanted == "" && status != "0" {
			ts.Fatalf("%s: exit status %s and other output than the page's:\n%s", step[0], status, output)
		}
	}
}
