package upgradecheck

import (
	"flag"
	"os"
	"slices"
	"testing"

	"github.com/kubedry/kubedry/internal/analysis/upstream"
)

var update = flag.Bool("update", false, "record upstream's present hashes in "+listFile)

const (
	listFile = "upstream.txt"
	// root is the root of the repository.
	root = "../.."
	// messagesDir has the messages of upstream that the analysis matches.
	messagesDir = "internal/analysis/upstream"
)

// TestUpstream fails for each of our files that relies on something that upstream has changed.
func TestUpstream(t *testing.T) {
	modules, err := OpenModules(root)
	if err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(listFile)
	if err != nil {
		t.Fatal(err)
	}
	list, err := ParseList(string(text))
	if err != nil {
		t.Fatalf("%s: %v", listFile, err)
	}
	ours := NewSource(os.DirFS(root))
	theirs := NewSource(modules)
	if *update {
		list.Update(theirs)
		if err := os.WriteFile(listFile, []byte(list.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}

	problems, err := CheckComments(list.Dependencies, os.DirFS(root), modules)
	if err != nil {
		t.Fatal(err)
	}
	dependencies := slices.Concat(list.Dependencies, messagesOfTheAnalysis(t, ours))
	problems = append(problems, CheckDependencies(dependencies, ours, theirs)...)
	for _, problem := range problems {
		t.Error(problem)
	}
	if len(problems) > 0 {
		t.Log("The list is internal/upgradecheck/upstream.txt, and docs/releasing.md says what to do.")
	}
}

// messagesOfTheAnalysis returns a dependency for each message that package upstream declares.
func messagesOfTheAnalysis(t *testing.T, ours *Source) []Dependency {
	t.Helper()
	var dependencies []Dependency
	for _, message := range upstream.Messages() {
		file, err := ours.FileWithString(messagesDir, message.Text)
		if err != nil {
			t.Fatal(err)
		}
		dependencies = append(dependencies, Dependency{
			Ours: file, Reason: "The analysis matches this message.", File: message.File, Message: message.Text,
		})
	}
	if len(dependencies) == 0 {
		t.Fatalf("%s declares no message", messagesDir)
	}
	return dependencies
}
