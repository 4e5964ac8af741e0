package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"text/template"

	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/source"
)

// An application is a Deployment with its Service and budget. Some have an autoscaler.
const (
	podsPerApplication       = 10
	applicationsPerNamespace = 5
	applicationsPerScaler    = 4
)

// generator writes manifests from the templates in testdata/benchmark.
type generator struct {
	testing.TB
	bytes.Buffer
	templates *template.Template
}

func newGenerator(tb testing.TB) *generator {
	return &generator{TB: tb, templates: template.Must(template.ParseFiles("testdata/benchmark/cluster.yaml"))}
}

func (g *generator) check(err error) {
	if err != nil {
		g.Fatal(err)
	}
}

func (g *generator) add(name string, data any) {
	g.WriteString("---\n")
	g.check(g.templates.ExecuteTemplate(g, name, data))
}

// nodes adds node-1 and so on, in three zones. The last is labelled as the control plane's.
func (g *generator) nodes(n int) *generator {
	for i := range n {
		g.add("node", struct {
			Name, Subnet string
			Zone         int
			Control      bool
		}{fmt.Sprint("node-", i+1), fmt.Sprint(128+i/250, ".", 1+i%250), i % 3, i == n-1})
	}
	return g
}

// system adds what the built-in cluster has installed, which is two pods on each node and a few more.
func (g *generator) system() *generator {
	file, err := source.LabSystem()
	g.check(err)
	for _, o := range file.Objects {
		text, err := yaml.Marshal(o)
		g.check(err)
		g.WriteString("---\n" + string(text))
	}
	return g
}

func (g *generator) applications(pods int, autoscaled bool) *generator {
	for i := range pods / podsPerApplication {
		namespace := fmt.Sprint("team-", 1+i/applicationsPerNamespace)
		if i%applicationsPerNamespace == 0 {
			g.add("namespace", namespace)
		}
		g.add("application", struct {
			Name, Namespace string
			Replicas        int
			Autoscaled      bool
		}{fmt.Sprint("app-", 1+i%applicationsPerNamespace), namespace, podsPerApplication, autoscaled && i%applicationsPerScaler == 0})
	}
	return g
}

// file returns the path of what has been added.
func (g *generator) file() string {
	path := filepath.Join(g.TempDir(), "generated.yaml")
	g.check(os.WriteFile(path, g.Bytes(), 0o600))
	return path
}
