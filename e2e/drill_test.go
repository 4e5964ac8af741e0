package e2e

import (
	"context"
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/testscript"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/drill"
	"github.com/kubedry/kubedry/internal/kube"
)

// TestDrills runs the stories in testdata/drill, among them one for each area of the catalogue.
func TestDrills(t *testing.T) { runScripts(t, "testdata/drill") }

// TestDrillsForReal runs the stories in testdata/practice against real kubelets.
func TestDrillsForReal(t *testing.T) {
	needRealCluster(t)
	runScripts(t, "testdata/practice")
}

// runDrill runs a drill command beside the cluster, and wants that exit status.
func runDrill(ts *testscript.TestScript, want int, args ...string) (v drill.View) {
	got := exitStatus(ts, execInside(ts, slices.Concat([]string{"kubedry", "drill", "--report=json"}, args)))
	if got != want {
		ts.Fatalf("drill %v: exit status %d, want %d", args, got, want)
	}
	if got != 2 {
		ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &v))
	}
	return v
}

// drills FAULT|AREA... [except FAULT...] starts each such fault twice, with the flags in $START.
// The first time the symptoms show, each step of the diagnosis shows what it says, check fails, why matches the
// fault's line in fixtures/causes.txt, and restore brings back what there was.
// The second time the documented fix is applied, and check passes.
func drills(ts *testscript.TestScript, _ bool, wanted []string) {
	var excepted []string
	if i := slices.Index(wanted, "except"); i >= 0 {
		wanted, excepted = wanted[:i], wanted[i+1:]
	}
	catalogue, err := fault.Load(context.Background())
	ts.Check(err)
	catalogue = slices.DeleteFunc(catalogue, func(f fault.Fault) bool {
		isWanted := slices.Contains(wanted, f.Name) || slices.Contains(wanted, string(f.Area))
		return !isWanted || slices.Contains(excepted, f.Name)
	})
	if len(catalogue) == 0 {
		ts.Fatalf("no fault is called %v", wanted)
	}
	for _, f := range catalogue {
		began := time.Now()
		causes := ts.ReadFile(filepath.Join(ts.Getenv("FIXTURES"), "causes.txt"))
		line := regexp.MustCompile("(?m)^" + f.Name + " +(.+)$").FindStringSubmatch(causes)
		if line == nil {
			ts.Fatalf("causes.txt does not say what why must find for %s", f.Name)
		}
		start := slices.Concat([]string{"start", f.Name}, strings.Fields(ts.Getenv("START")))
		soon(ts, "the cluster is healthy before "+f.Name, func() bool {
			return execInside(ts, []string{"kubedry", "why"}) == nil
		})
		before := contents(ts)

		symptoms := runDrill(ts, 0, start...).Symptoms
		if len(symptoms) != 1 || strings.Contains(ts.ReadFile("stdout"), f.Name) {
			ts.Fatalf("the start of %s does not show just its symptom", f.Name)
		}
		runDrill(ts, 2, start...)
		followDiagnosis(ts)
		if failing := runDrill(ts, 1, "check", "--wait=5s").Failing; !slices.Equal(failing, symptoms) {
			ts.Fatalf("check tells more of %s than its symptom", f.Name)
		}
		if runDrill(ts, 0, "hint").Hint == nil {
			ts.Fatalf("%s has no hint", f.Name)
		}
		soon(ts, "why says "+line[1], func() bool {
			_ = execInside(ts, []string{"kubedry", "why"}) // only its output counts
			words := strings.Fields(ts.ReadFile("stdout") + ts.ReadFile("stderr"))
			return regexp.MustCompile(line[1]).MatchString(strings.Join(words, " "))
		})
		runDrill(ts, 0, "restore")
		soon(ts, "restore brings back what there was before "+f.Name, func() bool {
			diff := gocmp.Diff(before, contents(ts))
			ts.Logf("%s", diff)
			return diff == ""
		})

		runDrill(ts, 0, start...)
		applyFix(ts)
		checked := runDrill(ts, 0, "check", "--cause", f.Name, "--wait", f.Recovery().String())
		if checked.Phase != drill.Passed || checked.Score.Total != 100 {
			ts.Fatalf("the documented fix of %s does not get full marks", f.Name)
		}
		// What a fix leaves must not stand in the next fault's way.
		_ = execInside(ts, []string{"kubectl", "delete", "resourcequotas", "--all", "-n", drill.Namespace})
		if ts.Getenv("REAL_CLUSTER_DIR") == "" {
			// A kubelet holds back its warnings about a pod that has had many, and why needs those of the next fault.
			ts.Check(execInside(ts, []string{"kubectl", "delete", "pods", "-l", "app=checkout", "-n", drill.Namespace}))
			practise(ts, false, nil)
		}
		ts.Logf("%s took %s", f.Name, time.Since(began))
	}
}

// practise leaves a lab with the drills' application running. It starts a harmless fault and restores it.
func practise(ts *testscript.TestScript, _ bool, _ []string) {
	start := []string{"start", "paused", "--faults", filepath.Join(ts.Getenv("REPO"), "examples/fault.yaml")}
	runDrill(ts, 0, append(start, strings.Fields(ts.Getenv("START"))...)...)
	ts.Setenv("KUBECONFIG", runDrill(ts, 0, "restore").Kubeconfig)
	ts.Setenv("START", "--lab="+drill.LabName)
}

// answers returns the texts of the running drill's faults, the last fault first.
func answers(ts *testscript.TestScript) []fault.Texts {
	var state struct{ Faults []fault.Injection }
	stored := ts.ReadFile(filepath.Join(ts.Getenv("KUBEDRY_HOME"), "drills/current.json"))
	ts.Check(json.Unmarshal([]byte(stored), &state))
	var all []fault.Texts
	for _, in := range slices.Backward(state.Faults) {
		texts, err := in.Texts()
		ts.Check(err)
		all = append(all, texts)
	}
	return all
}

// followDiagnosis runs only in a lab. The cluster of real kubelets has no Services, metrics or registry to show.
func followDiagnosis(ts *testscript.TestScript) {
	if ts.Getenv("REAL_CLUSTER_DIR") != "" {
		return
	}
	for _, texts := range answers(ts) {
		for _, step := range texts.Diagnosis {
			soon(ts, step.Look+" shows "+step.Shows, func() bool {
				_ = execInside(ts, []string{"sh", "-c", step.Look}) // only its output counts
				return strings.Contains(ts.ReadFile("stdout")+ts.ReadFile("stderr"), step.Shows)
			})
		}
	}
}

func applyFix(ts *testscript.TestScript) {
	for i, texts := range answers(ts) {
		if i > 0 {
			warp(ts, false, []string{"90s"}) // this fix may need the node or the API server that the last has repaired
		}
		for _, command := range texts.Fix {
			ts.Check(execInside(ts, []string{"sh", "-ec", command}))
		}
	}
}

// soon lets a lab's clock or the wall's run until something holds.
func soon(ts *testscript.TestScript, what string, holds func() bool) {
	for try := 0; !holds(); try++ {
		switch isLab := ts.Getenv("REAL_CLUSTER_DIR") == ""; {
		case try == 30, isLab && try == 3:
			ts.Fatalf("it never holds that %s", what)
		case isLab:
			warp(ts, false, []string{"10s"})
		default:
			time.Sleep(2 * time.Second)
		}
	}
}

// contents returns all that faults change: what people set in objects, and the files of nodes.
func contents(ts *testscript.TestScript) map[string]any {
	const kinds = "namespaces,nodes,deployments,daemonsets,pods,services,configmaps,secrets,pdb,hpa," +
		"ingresses,pvc,networkpolicies,resourcequotas,rolebindings,validatingwebhookconfigurations"
	var list unstructured.UnstructuredList
	ts.Check(execInside(ts, []string{"sh", "-c", "kubectl get -A -o json " + kinds + " >contents.json"}))
	ts.Check(list.UnmarshalJSON([]byte(ts.ReadFile("contents.json"))))
	all := map[string]any{}
	for _, o := range list.Items {
		name := kube.RefOf(&o).String()
		if o.GetKind() != "Pod" || metav1.GetControllerOf(&o) == nil {
			all[name] = plan.Target{}.Content(&o)
		}
		if o.GetKind() != "Node" {
			continue
		}
		if ts.Getenv("REAL_CLUSTER_DIR") != "" {
			const script = `cd /run/cluster/$0/cni && md5sum * && stat -c "%a %n" *`
			ts.Check(execInside(ts, []string{"sh", "-c", script, o.GetName()}))
		} else {
			const files = "find /etc /root /var -type f ! -name syslog ! -name kubelet.log ! -name containerd.log"
			const script = "for f in $(" + files + ") /proc/sys/net/ipv4/ip_forward; " +
				"do ls -ld $f | cut -c1-10; md5sum $f; done | md5sum"
			ssh(ts, false, []string{o.GetName(), script})
		}
		all["the files of "+name] = ts.ReadFile("stdout")
	}
	return all
}
