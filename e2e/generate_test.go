package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"text/template"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/cluster/builtin"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/kube"
)

// An application is a Deployment with its Service and PodDisruptionBudget. Some have a HorizontalPodAutoscaler.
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

// nodes adds node-0-1 and so on, in three zones. The last is labelled as the control plane's.
func (g *generator) nodes(n int) *generator {
	for i := range n {
		g.add("node", struct {
			Name, Subnet string
			Zone         int
			Control      bool
		}{fmt.Sprint("node-0-", i+1), fmt.Sprint("128.", i+1), i % 3, i == n-1})
	}
	return g
}

// system adds what the built-in cluster has installed, which is two pods on each node and a few more.
func (g *generator) system() *generator {
	file, err := builtin.SystemObjects()
	g.check(err)
	for _, o := range file.Objects {
		text, err := yaml.Marshal(o)
		g.check(err)
		g.WriteString("---\n" + string(text))
	}
	return g
}

// applications adds so many pods. In a cell they have autoscalers, and addresses that can be renumbered.
func (g *generator) applications(pods int, inCell bool) *generator {
	for i := range pods / podsPerApplication {
		namespace := fmt.Sprint("team-0-", 1+i/applicationsPerNamespace)
		if i%applicationsPerNamespace == 0 {
			g.add("namespace", namespace)
		}
		g.add("application", struct {
			Name, Namespace    string
			Number, Replicas   int
			InCell, Autoscaled bool
		}{
			Name: fmt.Sprint("app-", 1+i%applicationsPerNamespace), Namespace: namespace,
			Number: i + 1, Replicas: podsPerApplication,
			InCell: inCell, Autoscaled: inCell && i%applicationsPerScaler == 0,
		})
	}
	return g
}

// file returns the path of what has been added.
func (g *generator) file() string {
	path := filepath.Join(g.TempDir(), "generated.yaml")
	g.check(os.WriteFile(path, g.Bytes(), 0o600))
	return path
}

// nameInCell matches the namespaces, nodes and IPAddresses of the first cell.
var nameInCell = regexp.MustCompile(`^(team-0-|node-0-|10\.97\.0\.)`)

// A cell is the part of a generated cluster that is repeated. It has cellNodes nodes of 30 pods each.
const cellNodes = 10

// namesOfCell pairs the names and addresses of the first cell with those of the nth.
func namesOfCell(n int) []string {
	block, place := n/128, n%128
	pairs := []string{
		"node-0-", fmt.Sprint("node-", n, "-"),
		"team-0-", fmt.Sprint("team-", n, "-"),
		"172.16.128.", fmt.Sprintf("172.%d.%d.", 16+block, 128+place),
		"10.97.0.", fmt.Sprintf("10.%d.%d.", 97+block, place),
	}
	for node := 1; node <= cellNodes; node++ {
		pairs = append(pairs, fmt.Sprintf("10.128.%d.", node), fmt.Sprintf("10.%d.%d.", 128+place, block*cellNodes+node))
	}
	return pairs
}

// generatedSnapshot has a twin's controllers make the pods of one cell, so that these
// have all that real ones have, and repeats that under other names and addresses.
func generatedSnapshot(b *testing.B, nodes int) string {
	g, path := newGenerator(b), filepath.Join(b.TempDir(), "generated.snapshot")
	manifests := g.nodes(cellNodes).system().applications(28*cellNodes, true).file()
	measure(b, "kubedry", "snapshot", path, "--against", manifests)
	opened, err := source.Open(b.Context(), path)
	g.check(err)
	cluster := opened.Copy
	cluster.Lists = slices.DeleteFunc(cluster.Lists, func(l snapshot.List) bool { return l.Kind == "Event" })

	type original struct {
		list      *snapshot.List
		text      string
		uid, name string
	}
	var cell []original
	for i := range cluster.Lists {
		for _, item := range cluster.Lists[i].Items {
			var o metav1.PartialObjectMetadata
			g.check(json.Unmarshal(item, &o))
			switch {
			case cluster.Lists[i].GroupKind() == kube.KindPod && kube.ControllerOf(&o).Is(kube.KindDaemonSet):
				cell = append(cell, original{&cluster.Lists[i], string(item), string(o.UID), o.Name})
			case strings.HasPrefix(o.Namespace, "team-0-"), nameInCell.MatchString(o.Name):
				cell = append(cell, original{&cluster.Lists[i], string(item), string(o.UID), ""})
			}
		}
	}
	for n := 1; n < nodes/cellNodes; n++ {
		pairs := namesOfCell(n)
		for _, o := range cell {
			if o.uid != "" {
				pairs = append(pairs, o.uid, string(uuid.NewUUID()))
			}
			if o.name != "" {
				pairs = append(pairs, o.name, fmt.Sprint(o.name, "-", n))
			}
		}
		rename := strings.NewReplacer(pairs...)
		for _, o := range cell {
			o.list.Items = append(o.list.Items, json.RawMessage(rename.Replace(o.text)))
		}
	}
	g.check(cluster.Save(path))
	return path
}
