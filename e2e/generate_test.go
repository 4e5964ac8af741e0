package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"text/template"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/kubernetes/pkg/api/v1/endpoints"
	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/cluster/builtin"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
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
	text, err := systemManifests()
	g.check(err)
	g.Write(text.Bytes())
	return g
}

func systemManifests() (*bytes.Buffer, error) {
	file, err := builtin.SystemObjects()
	if err != nil {
		return nil, err
	}
	var manifests bytes.Buffer
	for _, o := range file.Objects {
		text, err := yaml.Marshal(o)
		if err != nil {
			return nil, err
		}
		manifests.WriteString("---\n" + string(text))
	}
	return &manifests, nil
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
		podRange := fmt.Sprintf("10.%d.%d.", 128+place, block*cellNodes+node)
		pairs = append(pairs, fmt.Sprintf("10.128.%d.", node), podRange)
	}
	return pairs
}

// generatedCluster describes a snapshot. Each Deployment's pods stay within one cell, unless they are scattered.
type generatedCluster struct {
	nodes     int
	scattered bool
}

// generatedSnapshots makes each snapshot when it is first needed. All are repeats of the same cell.
type generatedSnapshots struct {
	dir   string
	cell  string
	paths map[generatedCluster]string
}

func newGeneratedSnapshots(b *testing.B) *generatedSnapshots {
	return &generatedSnapshots{dir: b.TempDir(), paths: map[generatedCluster]string{}}
}

// of returns the path of a snapshot. A twin's controllers make the pods of one cell,
// so that these have all that real ones have.
func (s *generatedSnapshots) of(b *testing.B, wanted generatedCluster) string {
	g := newGenerator(b)
	if s.cell == "" {
		path := filepath.Join(s.dir, "cell.snapshot")
		manifests := g.nodes(cellNodes).system().applications(28*cellNodes, true).file()
		measure(b, "kubedry", "snapshot", path, "--against", manifests)
		s.cell = path
	}
	if s.paths[wanted] == "" {
		cluster := g.repeatCell(s.cell, wanted.nodes)
		if wanted.scattered {
			g.scatter(cluster)
		}
		path := filepath.Join(s.dir, fmt.Sprint(len(s.paths), ".snapshot"))
		g.saveInFormat1(cluster, path)
		s.paths[wanted] = path
		forgetOwnPeak(b)
	}
	return s.paths[wanted]
}

// saveInFormat1 writes a snapshot that every release opens, so that a baseline reads the same file.
func (g *generator) saveInFormat1(cluster *snapshot.Snapshot, path string) {
	file, err := os.Create(path)
	g.check(err)
	packed := gzip.NewWriter(file)
	err = json.NewEncoder(packed).Encode(struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		Format     int    `json:"format"`
		*snapshot.Snapshot
	}{report.APIVersion, "Snapshot", 1, cluster})
	g.check(errors.Join(err, packed.Close(), file.Close()))
}

// repeatCell repeats the cell of a snapshot under other names and addresses, until there are so many nodes.
func (g *generator) repeatCell(path string, nodes int) *snapshot.Snapshot {
	opened, err := source.Open(g.Context(), path)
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
	return cluster
}

// scatter has each pod of an application change places with its repeat in a random cell. So the nodes are as full
// as before, and a Deployment's pods are in the same zones, but all over the cluster.
func (g *generator) scatter(cluster *snapshot.Snapshot) {
	type place struct{ node, hostIP, ip string }
	freePlaces := map[string][]place{} // by the pod's name, which its repeats share
	editAll(g, cluster, kube.KindPod, func(pod *corev1.Pod) {
		p := place{pod.Spec.NodeName, pod.Status.HostIP, pod.Status.PodIP}
		freePlaces[pod.Name] = append(freePlaces[pod.Name], p)
	})
	random, placeOf := rand.New(rand.NewPCG(1, 1)), map[types.UID]place{}
	editAll(g, cluster, kube.KindPod, func(pod *corev1.Pod) {
		if !strings.HasPrefix(pod.Namespace, "team-") {
			return
		}
		i := random.IntN(len(freePlaces[pod.Name]))
		p := freePlaces[pod.Name][i]
		freePlaces[pod.Name], placeOf[pod.UID] = slices.Delete(freePlaces[pod.Name], i, i+1), p
		pod.Spec.NodeName = p.node
		pod.Status.HostIP, pod.Status.HostIPs = p.hostIP, []corev1.HostIP{{IP: p.hostIP}}
		pod.Status.PodIP, pod.Status.PodIPs = p.ip, []corev1.PodIP{{IP: p.ip}}
	})

	// The controllers would mend the endpoints too, but that would be measured.
	moved := func(pod *corev1.ObjectReference) (p place, ok bool) {
		if pod != nil {
			p, ok = placeOf[pod.UID]
		}
		return p, ok
	}
	editAll(g, cluster, kube.KindEndpointSlice, func(slice *discoveryv1.EndpointSlice) {
		for i, endpoint := range slice.Endpoints {
			if p, ok := moved(endpoint.TargetRef); ok {
				slice.Endpoints[i].NodeName, slice.Endpoints[i].Addresses = &p.node, []string{p.ip}
			}
		}
	})
	editAll(g, cluster, kube.KindEndpoints, func(old *corev1.Endpoints) { //nolint:staticcheck // clusters have them
		for _, subset := range old.Subsets {
			for i, address := range subset.Addresses {
				if p, ok := moved(address.TargetRef); ok {
					subset.Addresses[i].NodeName, subset.Addresses[i].IP = &p.node, p.ip
				}
			}
		}
		old.Subsets = endpoints.RepackSubsets(old.Subsets)
	})
}

// editAll passes each object of a kind to edit, and stores the result.
func editAll[T any](tb testing.TB, cluster *snapshot.Snapshot, kind kube.Kind, edit func(*T)) {
	list := cluster.Lists[slices.IndexFunc(cluster.Lists, func(l snapshot.List) bool { return l.GroupKind() == kind })]
	for i, item := range list.Items {
		var object T
		if err := json.Unmarshal(item, &object); err != nil {
			tb.Fatal(err)
		}
		edit(&object)
		list.Items[i] = must(json.Marshal(&object))
	}
}
