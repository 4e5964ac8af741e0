package lab

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubedry/kubedry/internal/twin"
)

// userKubeconfig writes a kubeconfig with one context, and returns its path.
func userKubeconfig(t *testing.T, context string) string {
	t.Helper()
	text, err := twin.Endpoint{URL: "https://user.invalid"}.Kubeconfig(context, "shop")
	check(t, err)
	path := filepath.Join(t.TempDir(), "config")
	check(t, os.WriteFile(path, text, 0o600))
	return path
}

func wantContexts(t *testing.T, path, current string, all ...string) {
	t.Helper()
	config, err := clientcmd.LoadFromFile(path)
	check(t, err)
	if config.CurrentContext != current {
		t.Errorf("the current context is %q, want %q", config.CurrentContext, current)
	}
	entries := map[string][]string{
		"contexts": slices.Sorted(maps.Keys(config.Contexts)),
		"clusters": slices.Sorted(maps.Keys(config.Clusters)),
		"users":    slices.Sorted(maps.Keys(config.AuthInfos)),
	}
	for kind, names := range entries {
		if !slices.Equal(names, all) {
			t.Errorf("the %s are %v, want %v", kind, names, all)
		}
	}
}

func TestDownTakesAMergeBack(t *testing.T) {
	path := userKubeconfig(t, "production")
	l := lostLab(t, t.TempDir(), "one")
	for range 2 { // the second merge must not take the lab's context for the user's previous one
		check(t, l.Merge(path))
		wantContexts(t, path, "kubedry-one", "kubedry-one", "production")
	}
	check(t, l.Down(t.Context()))
	wantContexts(t, path, "production", "production")
}

func TestNoContextIsCurrentIfThePreviousLabIsDownToo(t *testing.T) {
	path := userKubeconfig(t, "production")
	home := t.TempDir()
	one := lostLab(t, home, "one")
	two := lostLab(t, home, "two")
	check(t, one.Merge(path))
	check(t, two.Merge(path))

	check(t, one.Down(t.Context()))
	wantContexts(t, path, "kubedry-two", "kubedry-two", "production")
	check(t, two.Down(t.Context()))
	wantContexts(t, path, "", "production")
}

func TestAUsersEntryOfTheSameNameIsLeftAlone(t *testing.T) {
	path := userKubeconfig(t, "kubedry-one")
	l := lostLab(t, t.TempDir(), "one")
	wantError(t, l.Merge(path), `it has an entry "kubedry-one" of its own`)
	check(t, l.Down(t.Context()))
	wantContexts(t, path, "kubedry-one", "kubedry-one")
}
