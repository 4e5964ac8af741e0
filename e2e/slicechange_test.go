package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/kubedry/kubedry/internal/kube"
)

// randomChange is a command line of kubedry, and the one file that it may name.
type randomChange struct {
	kind string
	args []string
	file string
}

// newRandomChange fills in a template of testdata/slice/changes.txtar. Seeds in a row go through all templates,
// in a random order, before they repeat one.
func newRandomChange(t *testing.T, cluster randomCluster, seed int) randomChange {
	archive := must(txtar.ParseFile("testdata/slice/changes.txtar"))
	round, place := (seed-1)/len(archive.Files), (seed-1)%len(archive.Files)
	kind := archive.Files[rand.New(rand.NewPCG(4, uint64(round))).Perm(len(archive.Files))[place]]

	random := rand.New(rand.NewPCG(5, uint64(seed)))
	cluster.random = random
	functions := template.FuncMap{
		"oneOf": func(choices ...string) string { return oneOf(random, choices...) },
		"app": func(traits ...string) *randomApp {
			return oneOf(random, cluster.with(append(traits, "!broken", "!controller", "!webhook")...)...)
		},
		"elsewhere": cluster.elsewhere,
		"node": func(pool string) *randomNode {
			return oneOf(random, kube.Filter(cluster.Nodes, func(n *randomNode) bool { return n.Pool == pool })...)
		},
		"nodeOf":    func(app *randomApp) string { return oneOf(random, app.Nodes...) },
		"apps":      cluster.with,
		"sparePods": func() int { return sparePods },
	}
	shared := template.Must(template.New("").Funcs(sprig.FuncMap()).Funcs(functions).Parse(string(archive.Comment)))
	var text strings.Builder
	if err := template.Must(shared.New(kind.Name).Parse(string(kind.Data))).Execute(&text, &cluster); err != nil {
		t.Fatal(err)
	}
	line, file, _ := strings.Cut(strings.TrimSpace(text.String()), "\n")
	return randomChange{kind: kind.Name, args: strings.Fields(line), file: file}
}

// write puts the change's file into a directory, and returns the arguments with its path in the place of FILE.
func (c randomChange) write(t *testing.T, dir string, seed int) []string {
	path := filepath.Join(dir, fmt.Sprint("seed-", seed, ".yaml"))
	if c.file != "" {
		if err := os.WriteFile(path, []byte(c.file+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var args []string
	for _, arg := range c.args {
		args = append(args, strings.Replace(arg, "FILE", path, 1))
	}
	return args
}

// TestSliceChangesHaveTargets fills in every template, since an ordinary run rehearses only a few.
func TestSliceChangesHaveTargets(t *testing.T) {
	for seed := 1; seed <= 200; seed++ {
		cluster := newRandomCluster((seed - 1) / seedsPerCluster)
		for _, app := range cluster.Apps {
			app.Nodes = []string{cluster.Nodes[0].Name}
		}
		if change := newRandomChange(t, *cluster, seed); len(change.args) < 2 {
			t.Errorf("seed %d, of the kind %s, has the command %q", seed, change.kind, change.args)
		}
	}
}
