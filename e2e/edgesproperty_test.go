package e2e

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// meshEdge is a call from a Deployment to a Service.
type meshEdge struct{ from, to kube.Ref }

// TestVerdictsOnEdgesAgreeWithNetcat changes the policies and Services of random applications in a lab, twice over.
// Each time, a rehearsal must name exactly the calls that nc can make before the change and cannot make after it,
// and why must then name exactly the calls that nc cannot make.
func TestVerdictsOnEdgesAgreeWithNetcat(t *testing.T) {
	t.Parallel()
	skipIfShort(t)
	seeds := seedCount(4, 50)
	l := startSharedLab(t)
	var meshes []mesh
	var randoms []*rand.Rand
	for seed := range seeds {
		randoms = append(randoms, rand.New(rand.NewPCG(1, uint64(seed))))
		meshes = append(meshes, randomMesh(randoms[seed], fmt.Sprint("seed", seed)))
	}
	writeAll := func() string {
		var all []manifestOf
		for _, m := range meshes {
			all = append(all, m.objects()...)
		}
		return writeManifests(t, all)
	}
	apply := func(file string) sets.Set[meshEdge] {
		l.mustRun(t, "kubectl", "apply", "-f", file)
		l.mustRun(t, "kubedry", "lab", "warp", "1m")
		return failingByNetcat(t, l, meshes)
	}
	l.createNamespaces(t, meshes...)
	before := apply(writeAll())
	expectEdges(t, "nc, before any change", before, nil)

	for round := range 2 {
		for i := range meshes {
			meshes[i] = meshes[i].changed(randoms[i])
		}
		file := writeAll()
		rehearsal := jsonOf[report.Report](t, l, "apply", "-f", file)
		after := apply(file)
		broken := after.Difference(before)
		t.Logf("round %d breaks %d calls, and %d then fail", round+1, len(broken), len(after))
		if len(broken) == 0 {
			t.Fatal("the change breaks no call, so it tests little")
		}
		// A call that failed already is a warning if the change gives it a new cause.
		expectEdges(t, "the rehearsal", directVictims(rehearsal).Difference(before.Intersection(after)), broken)
		expectEdges(t, "why", directVictims(jsonOf[report.Report](t, l, "why")), after)
		before = after
	}
}

// failingByNetcat makes each call with nc, from the caller's pod.
func failingByNetcat(t *testing.T, l sharedLab, meshes []mesh) sets.Set[meshEdge] {
	failing := sets.New[meshEdge]()
	for _, m := range meshes {
		outputs := make([]string, len(m.members))
		var running sync.WaitGroup
		for i, member := range m.members {
			script := ""
			for n, call := range member.calls {
				script += fmt.Sprintf("(nc -z -w 2 %s %d 2>/dev/null; echo call%d=$?) & ", call.host, call.port, n)
			}
			command := l.command("kubectl", "exec", "-n", member.namespace, "deploy/"+member.name,
				"--", "sh", "-c", script+"wait")
			running.Go(func() {
				output, _ := command.CombinedOutput() // a failure leaves a call without its line
				outputs[i] = string(output)
			})
		}
		running.Wait()
		for i, member := range m.members {
			for n, call := range member.calls {
				if !strings.Contains(outputs[i], fmt.Sprintf("call%d=", n)) {
					t.Fatalf("nc did not run in %s: %s", member.deployment(), outputs[i])
				}
				if !strings.Contains(outputs[i], fmt.Sprintf("call%d=0", n)) {
					failing.Insert(meshEdge{member.deployment(), call.service})
				}
			}
		}
	}
	return failing
}

func directVictims(r report.Report) sets.Set[meshEdge] {
	edges := sets.New[meshEdge]()
	for _, f := range r.Findings {
		for _, victim := range f.Victims {
			if !victim.Indirect {
				edges.Insert(meshEdge{victim.Object, victim.Needs})
			}
		}
	}
	return edges
}

func expectEdges(t *testing.T, who string, got, want sets.Set[meshEdge]) {
	t.Helper()
	for edge := range got.SymmetricDifference(want) {
		t.Errorf("%s: the call from %s to %s fails: got %t, want %t",
			who, edge.from, edge.to, got.Has(edge), want.Has(edge))
	}
}

// TestOneChangeHasOneVerdict removes a random object of a random application in each way that there is.
// All must give the same verdict and the same errors, and why must agree once the object is really gone.
func TestOneChangeHasOneVerdict(t *testing.T) {
	t.Parallel()
	skipIfShort(t)
	seeds := seedCount(1, 24)
	l := startSharedLab(t)
	for seed := range seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(2, uint64(seed)))
			m := randomMesh(random, fmt.Sprint("seed", seed)).closed()
			kind := []kube.Kind{kube.KindService, kube.KindNetworkPolicy, kube.KindDeployment}[seed%3]
			ofKind := kube.Filter(m.objects(), func(o manifestOf) bool { return o.object.Is(kind) })
			compareWaysToRemove(t, l, m, oneOf(random, ofKind...).object)
			l.mustRun(t, "kubectl", "delete", "namespace", "--wait=false", m.namespaces[0], m.namespaces[1])
			l.mustRun(t, "kubedry", "lab", "warp", "2m")
		})
	}
}

// closed returns the mesh with a policy that denies all ingress, and one for each member that lets all in again.
func (m mesh) closed() mesh {
	add := func(namespace, name, spec string) {
		policy := kube.KindNetworkPolicy.Named(namespace, name)
		m.policies = append(m.policies, m.manifest("networking.k8s.io/v1", policy, spec))
	}
	for _, namespace := range m.namespaces {
		add(namespace, "closed", "podSelector: {}")
	}
	for _, member := range m.members {
		add(member.namespace, member.name, "podSelector: {matchLabels: {app: "+member.name+"}}, ingress: [{}]")
	}
	return m
}

func writeChart(t *testing.T, manifests []manifestOf) string {
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "Chart.yaml"), "{apiVersion: v2, name: app, version: 1.0.0}")
	for i, m := range manifests {
		writeFile(t, filepath.Join(dir, "templates", fmt.Sprint(i, ".yaml")), m.text)
	}
	return dir
}

func compareWaysToRemove(t *testing.T, l sharedLab, m mesh, object kube.Ref) {
	release := m.namespaces[0]
	rest := kube.Filter(m.objects(), func(o manifestOf) bool { return o.object != object })
	byName := []string{"delete", strings.ToLower(object.Kind), object.Name, "-n", object.Namespace}
	fault := writeFile(t, filepath.Join(t.TempDir(), "fault.yaml"), fmt.Sprintf(`{apiVersion: kubedry/v1, kind: Fault,
  name: gone, area: workload, summary: It is gone., symptom: Calls fail., cause: It was deleted., fix: ["true"],
  hints: [{look: kubectl get all, if: it is missing, then: Create it.}], mended: [{test: ready, object: nodes}],
  find: [{resources: [%s], namespace: %s, name: %s}, {as: nodes, resources: [nodes], all: true}],
  inject: [{delete: true}]}`,
		strings.Replace(strings.ToLower(object.Kind)+"s", "ys", "ies", 1), object.Namespace, object.Name))
	ways := [][]string{
		{"apply", "-f", writeManifests(t, rest), "--prune", "-l", "release=" + release,
			"--prune-allowlist=core/v1/Service", "--prune-allowlist=apps/v1/Deployment",
			"--prune-allowlist=networking.k8s.io/v1/NetworkPolicy"},
		slices.Concat([]string{"try", "--", "kubectl"}, byName),
		{"what-if", "gone", "--faults", fault},
	}

	l.createNamespaces(t, m)
	if _, err := exec.LookPath("helm"); err == nil {
		l.mustRun(t, "helm", "install", release, "-n", release, writeChart(t, m.objects()))
		ways = append(ways, []string{"try", "--", "helm", "upgrade", release, "-n", release, writeChart(t, rest)})
	}
	l.mustRun(t, "kubectl", "apply", "-f", writeManifests(t, m.objects()))
	l.mustRun(t, "kubedry", "lab", "warp", "1m")

	first := jsonOf[report.Report](t, l, byName[0], byName[1:]...)
	want := errorsOf(first.Findings)
	t.Logf("without %s it is %s: %v", object, first.Verdict, want)
	expect := func(way string, verdict report.Verdict, findings []report.Finding) {
		if got := errorsOf(findings); verdict != first.Verdict || !slices.Equal(got, want) {
			t.Errorf("by %s it is %s: %v", way, verdict, got)
		}
	}
	for _, way := range ways {
		r := jsonOf[report.Report](t, l, way[0], way[1:]...)
		expect(strings.Join(way, " "), r.Verdict, r.Findings)
	}

	shipped := jsonOf[report.Shipment](t, l, "ship",
		append(byName, "--context=kubedry-default", "--yes", "--allow-unsafe", "--settle=30s")...)
	if shipped.Outcome == nil {
		t.Fatalf("it was not shipped: %s", shipped.Reason)
	}
	expect("ship's rehearsal", shipped.Prediction.Verdict, shipped.Prediction.Findings)
	expect("ship's watch", first.Verdict, shipped.Outcome.Findings)
	l.mustRun(t, "kubedry", "lab", "warp", "1m")
	if afterwards := jsonOf[report.Report](t, l, "why"); afterwards.Verdict != first.Verdict {
		t.Errorf("why then says %s: %v", afterwards.Verdict, errorsOf(afterwards.Findings))
	}
}

func errorsOf(findings []report.Finding) []string {
	isError := func(f report.Finding) bool { return f.Severity == report.Error }
	return textfmt.Each(kube.Filter(findings, isError), func(f report.Finding) string {
		return fmt.Sprintf("%s %s with %d victims", f.Code, f.Object, len(f.Victims))
	})
}
