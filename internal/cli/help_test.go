package cli

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"mvdan.cc/sh/v3/syntax"
)

func testRoot() *cobra.Command {
	return newRoot(&console{IOStreams: genericiooptions.NewTestIOStreamsDiscard()})
}

// visitShown calls do for a command, and for the commands below it that help shows.
func visitShown(c *cobra.Command, do func(c *cobra.Command)) {
	do(c)
	for _, sub := range c.Commands() {
		if !sub.Hidden {
			visitShown(sub, do)
		}
	}
}

// parseLine finds the command of a line, and parses its flags and arguments. It runs nothing.
func parseLine(args []string) (*cobra.Command, error) {
	c, rest, err := testRoot().Find(args)
	if err != nil {
		return c, err
	}
	if err := c.ParseFlags(rest); err != nil {
		return c, err
	}
	return c, c.ValidateArgs(c.Flags().Args())
}

func TestEveryHelpHasAnExample(t *testing.T) {
	visitShown(testRoot(), func(c *cobra.Command) {
		if !strings.Contains(c.Example, "kubedry ") {
			t.Errorf("%s has the example %q", c.CommandPath(), c.Example)
		}
	})
}

func TestAsAPluginHelpSaysKubectlDry(t *testing.T) {
	root := testRoot()
	programNameOf("/bin/kubectl-dry").rewordHelp(root)
	visitShown(root, func(c *cobra.Command) {
		help := c.Long + c.UsageString()
		if kubedryAsCommand.MatchString(help) || !strings.Contains(help, "kubectl dry") {
			t.Errorf("the help of %s is:\n%s", c.CommandPath(), help)
		}
	})
}

// TestShownCommandsExist parses the sh blocks of the docs, which cannot be run: they need a cluster or a file of
// the reader's own. The examples of the help are among them, in the command reference.
func TestShownCommandsExist(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, page := range append(pages, "../../README.md") {
		for _, args := range kubedryCalls(t, page) {
			if _, err := parseLine(args); err != nil {
				t.Errorf("%s: kubedry %s: %v", page, strings.Join(args, " "), err)
			}
		}
	}
}

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// kubedryCalls returns the arguments of each call of kubedry in the sh blocks of a page.
func kubedryCalls(t *testing.T, page string) [][]string {
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	var calls [][]string
	for _, block := range shellBlock.FindAllSubmatch(text, -1) {
		script, err := syntax.NewParser().Parse(bytes.NewReader(block[1]), page)
		if err != nil {
			t.Fatal(err)
		}
		for node := range syntax.Preorder(script) {
			call, ok := node.(*syntax.CallExpr)
			if !ok || len(call.Args) < 2 || call.Args[0].Lit() != "kubedry" {
				continue
			}
			var args []string
			for _, word := range call.Args[1:] {
				args = append(args, word.Lit())
			}
			calls = append(calls, args)
		}
	}
	return calls
}
