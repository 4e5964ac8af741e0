package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/ship/history"
)

// realVariable is set in the scripts of testdata/ship when their target is to be a real cluster.
const realVariable = "REAL"

// thoroughVariable, if set, is the scripts' condition [thorough]: what takes too long for every run.
const thoroughVariable = "KUBEDRY_TEST_THOROUGH"

// seedCount returns how many seeds a property test tries.
func seedCount(usual, thorough int) int {
	if os.Getenv(thoroughVariable) != "" {
		return thorough
	}
	return usual
}

// TestShip runs the stories in testdata/ship against a lab.
func TestShip(t *testing.T) { runScripts(t, "testdata/ship") }

// TestShipForReal runs the same stories against real kubelets.
func TestShipForReal(t *testing.T) {
	needRealCluster(t)
	runScripts(t, "testdata/ship", realVariable)
}

// target starts a cluster with three nodes for pods. It sets $CONTEXT, and $NODE to the prefix of the nodes' names.
// In it, and in no rehearsal, the image busybox:1.36 exits at once.
func target(ts *testscript.TestScript, _ bool, _ []string) {
	if ts.Getenv(realVariable) != "" {
		realCluster(ts, false, []string{"up", "3"})
		ts.Setenv("CONTEXT", "admin@kubernetes")
		ts.Setenv("NODE", "node-")
		ts.Setenv("SETTLE", "3s")
		return
	}
	labUp(ts, false, []string{"--assume", filepath.Join(ts.Getenv("FIXTURES"), "crashes.assumptions")})
	ts.Check(ts.Exec("kubedry", "lab", "speed", "8"))
	ts.Setenv("CONTEXT", "kubedry-default")
	ts.Setenv("NODE", "worker-")
	ts.Setenv("SETTLE", "10s")
}

func shipFlags(ts *testscript.TestScript) []string {
	return []string{"--context=" + ts.Getenv("CONTEXT"), "--yes", "--report=json", "--settle=" + ts.Getenv("SETTLE")}
}

// ship STATE ARG... and undo STATE ID ARG... run those commands, and want that state and its exit status.
// They set $ID, and standard output becomes a line per entry of the record.
// With meanwhile=STEP:FILE as the first ARG, someone else runs that shell script
// when the change has come to that step.
func shipScript(command string) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, _ bool, args []string) {
		relayed, rest := relayFor(ts, args[1:])
		got := exitStatus(ts, execInside(ts, slices.Concat(relayed, []string{"kubedry", command}, shipFlags(ts), rest)))
		var s report.Shipment
		if err := json.Unmarshal([]byte(ts.ReadFile("stdout")), &s); err != nil {
			ts.Fatalf("exit status %d and no record: %v", got, err)
		}
		conforms(ts, false, []string{"change", "stdout"})
		stderr := ts.ReadFile("stderr")
		_, _ = fmt.Fprint(ts.Stdout(), digestShipment(s))
		_, _ = fmt.Fprint(ts.Stderr(), stderr)
		ts.Setenv("ID", s.ID)
		want := map[report.State]int{
			report.Stopped: 1, report.RolledBack: 1, report.Unsettled: 3, report.NeedsPerson: 4, report.Unfinished: 4,
		}[s.State]
		if s.State == report.Stopped && s.Prediction != nil && s.Prediction.Verdict == report.Unknown {
			want = 3
		}
		if string(s.State) != args[0] || got != want {
			ts.Fatalf("got %s with exit status %d, want %s\n%s", s.State, got, args[0], digestShipment(s))
		}
	}
}

// relayFor returns the relay that a command needs, if any, and its other arguments.
// Once a story has used one it keeps to it, since an undo wants the server of its change.
func relayFor(ts *testscript.TestScript, args []string) (relayed, rest []string) {
	if meanwhile, found := strings.CutPrefix(args[0], "meanwhile="); found {
		step, script, _ := strings.Cut(meanwhile, ":")
		return []string{"relay", script, step}, args[1:]
	}
	if _, err := os.Stat(ts.MkAbs("relay.address")); err == nil {
		return []string{"relay", "pass", "none"}, args
	}
	return nil, args
}

func digestShipment(s report.Shipment) string {
	var out strings.Builder
	lines := func(label string, texts ...string) {
		for _, text := range texts {
			fmt.Fprintln(&out, label, strings.ReplaceAll(text, "\n", " / "))
		}
	}
	lines("because", s.Reason+" | "+s.Advice)
	for _, d := range s.Diff {
		fields := strings.Join(d.Fields, ",")
		lines("plans", fmt.Sprintf("%s %s %s with %v taking %v",
			d.Action, d.Object, fields, d.GoesWith, d.TakesOver))
		out.WriteString(d.Text)
	}
	lines("note", s.Notes...)
	lines("loses", s.Losses...)
	for _, left := range s.Left {
		lines("left", strings.TrimSpace(fmt.Sprintf("%s %s", left.Object, left.Field)))
	}
	lines("surprise", s.Surprises...)
	if p := s.Prediction; p != nil {
		lines("foreseen", strings.Split(string(p.Verdict)+"\n"+strings.TrimSpace(digest(*p)), "\n")...)
	}
	if o := s.Outcome; o != nil {
		outcome := digest(report.Report{
			Played: o.Watched, Findings: o.Findings, Preexisting: o.Unrelated,
			Changes: o.Changes, Workloads: o.Workloads,
		})
		lines("real", strings.Split(strings.TrimSpace(outcome), "\n")...)
	}
	for _, c := range s.RolledBack {
		lines("back", fmt.Sprintf("%s %s", c.Action, c.Object))
	}
	return out.String()
}

// sabotage kill|cut STEP ARG... ships a change. At that step it kills kubedry or cuts it off from the cluster.
// It wants history to show the change as unfinished, and an undo to succeed.
func sabotage(ts *testscript.TestScript, _ bool, args []string) {
	command := slices.Concat([]string{"relay", args[0], args[1], "kubedry", "ship"}, shipFlags(ts), args[2:])
	_ = execInside(ts, command) // the record says how it ended
	all, err := history.At(ts.Getenv("KUBEDRY_HOME")).All()
	ts.Check(err)
	last := all[len(all)-1]
	if !slices.ContainsFunc(last.Chain, func(l report.Link) bool { return l.Step == args[1] }) {
		ts.Fatalf("the change never came to the step %s: %s", args[1], digestShipment(last))
	}
	for _, state := range []report.State{report.Unfinished, report.Undone} {
		ts.Check(ts.Exec("kubedry", "history"))
		if !regexp.MustCompile(last.ID + " .* " + string(state)).MatchString(ts.ReadFile("stdout")) {
			ts.Fatalf("history does not show change %s as %s", last.ID, state)
		}
		if state == report.Unfinished {
			undo := []string{"relay", "pass", "none", "kubedry", "undo", last.ID}
			ts.Check(execInside(ts, append(undo, shipFlags(ts)...)))
		}
	}
}

// relay HOW STEP PROGRAM ARG... runs a program that reaches its cluster through a proxy.
// The proxy keeps its address from run to run.
// Once the latest change is at that step, the program is killed or the proxy is cut. At a step that writes, that
// comes after the server has got the second write, and before its answer is passed on.
// If HOW is a shell script, that is run instead, before the program's first request at that step.
func relay() {
	how, step := os.Args[1], os.Args[2]
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil)
	config, raw := must(loader.ClientConfig()), must(loader.RawConfig())
	address, _ := os.ReadFile("relay.address")
	listener := must(net.Listen("tcp", cmp.Or(string(address), "127.0.0.1:0")))
	proxyURL := "http://" + listener.Addr().String() + "/below/a/path"
	raw.Clusters[raw.Contexts[raw.CurrentContext].Cluster] = &clientcmdapi.Cluster{Server: proxyURL}
	cmdutil.CheckErr(os.WriteFile("relay.address", []byte(listener.Addr().String()), 0o600))
	cmdutil.CheckErr(clientcmd.WriteToFile(raw, "relay.kubeconfig"))

	program := exec.Command(os.Args[3], os.Args[4:]...)
	program.Env = append(os.Environ(), "KUBECONFIG=relay.kubeconfig")
	program.Stdin, program.Stdout, program.Stderr = os.Stdin, os.Stdout, os.Stderr
	server, started := &http.Server{}, time.Now()
	isDue := func() bool {
		all, _ := history.At(os.Getenv("KUBEDRY_HOME")).All()
		return slices.ContainsFunc(all, func(s report.Shipment) bool {
			isAtStep := slices.ContainsFunc(s.Chain, func(l report.Link) bool { return l.Step == step })
			return s.Started.After(started) && isAtStep
		})
	}
	strike := func() {
		if how == "kill" {
			_ = program.Process.Kill()
		}
		_ = server.Close()
	}
	proxy := proxyTo(config)
	var writes atomic.Int32
	runScript := sync.OnceFunc(func() {
		script := exec.Command("sh", "-e", how)
		script.Stderr = os.Stderr
		cmdutil.CheckErr(script.Run())
	})
	server.Handler = http.StripPrefix("/below/a/path", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex() // or an early answer may cut its request short
		switch writing := step == "write" || step == "roll-back"; {
		case strings.HasSuffix(how, ".sh"):
			if isDue() {
				runScript()
			}
			proxy.ServeHTTP(w, r)
		case writing && r.Method != http.MethodGet && isDue() && writes.Add(1) == 2:
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			strike()
		case !writing && how != "pass" && isDue():
			strike()
		default:
			proxy.ServeHTTP(w, r)
		}
	}))
	cmdutil.CheckErr(program.Start())
	go func() { _ = server.Serve(listener) }()
	if step == "rehearse" { // which asks nothing of the cluster
		for !isDue() {
			time.Sleep(100 * time.Millisecond)
		}
		strike()
	}
	_ = program.Wait() // the exit status tells
	os.Exit(program.ProcessState.ExitCode())
}

// proxyTo returns a proxy to the API server of config that passes watches on as they come.
func proxyTo(config *rest.Config) *httputil.ReverseProxy {
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(config.Host)))
	proxy.Transport = must(rest.TransportFor(config))
	proxy.FlushInterval = -1
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	return proxy
}

// must returns value. On an error it ends the whole process.
func must[T any](value T, err error) T {
	cmdutil.CheckErr(err)
	return value
}
