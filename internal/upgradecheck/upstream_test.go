package upgradecheck

import (
	"flag"
	"os"
	"testing"
)

var update = flag.Bool("update", false, "record upstream's present hashes in "+listFile)

const (
	listFile = "upstream.txt"
	// root is the root of the repository.
	root = "../.."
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
	ours, upstream := NewSource(os.DirFS(root)), NewSource(modules)
	if *update {
		list.Update(upstream)
		if err := os.WriteFile(listFile, []byte(list.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}

	problems, err := CheckComments(list.Dependencies, os.DirFS(root), modules)
	if err != nil {
		t.Fatal(err)
	}
	problems = append(problems, CheckDependencies(list.Dependencies, ours, upstream)...)
	for _, problem := range problems {
		t.Error(problem)
	}
	if len(problems) > 0 {
		t.Log("The list is internal/upgradecheck/upstream.txt, and docs/releasing.md says what to do.")
	}
}
