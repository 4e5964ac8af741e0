package e2e

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"k8s.io/component-base/version"
	kubectlcmd "k8s.io/kubectl/pkg/cmd"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/twin/sandbox"
)

func TestMain(m *testing.M) {
	if sandbox.IsHelper() { // a test that makes a sandbox itself starts the helper under the name of the test binary
		os.Exit(sandbox.HelperMain())
	}
	// Many stories wait on a lab's clock or on real kubelets, so running one more than there are cores
	// keeps the cores busy. The flag -parallel overrides this.
	cmdutil.CheckErr(flag.Set("test.parallel", strconv.Itoa(runtime.GOMAXPROCS(0)+1)))
	testscript.Main(m, map[string]func(){
		"kubedry": kubedry, "relay": relay, "differ": differ, "soak": soak, "sequence": sequence,
		"kubectl": builtKubectl,
	})
}

// builtKubectl is the kubectl of the scripts, unless $KUBEDRY_TEST_KUBECTL names another.
func builtKubectl() {
	// Without the linker flags of a release its version is a placeholder, which "kubectl version"
	// cannot parse. Upstream lets a program replace that, but only with another v0.0.0.
	cmdutil.CheckErr(version.SetDynamicVersion("v0.0.0-test"))
	cmdutil.CheckErr(kubectlcmd.NewDefaultKubectlCommand().Execute())
}

// TestScripts runs the stories in testdata/script. Besides testscript's own
// commands they have kubectl, the ones in this directory, $REPO (the root of the
// repository), $FIXTURES, and $MANAGED, a snapshot of the cluster of managed-generate.txtar.
func TestScripts(t *testing.T) { runScripts(t, "testdata/script") }

// TestRules runs the stories in testdata/rules, which are about what the rules find. An ordinary run leaves them
// to TestReplay in internal/analysis, which judges their recorded evidence without a twin.
func TestRules(t *testing.T) {
	if !*record && os.Getenv(thoroughVariable) == "" {
		t.Skip("it needs -record or " + thoroughVariable)
	}
	runScripts(t, "testdata/rules")
}

// TestRealCluster runs the stories in testdata/real, which start a cluster with
// real kubelets through the script that $KUBEDRY_TEST_CLUSTER names.
func TestRealCluster(t *testing.T) {
	needRealCluster(t)
	runScripts(t, "testdata/real")
}

func needRealCluster(t *testing.T) {
	if os.Getenv(clusterVariable) == "" {
		t.Skip(clusterVariable + " is not set")
	}
}

// skipIfShort skips a test that starts a twin, if the tests run with -short.
func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts a twin")
	}
}

// managedSnapshot is a snapshot of the cluster of managed-generate.txtar, relative to the repository's root.
const managedSnapshot = "internal/cluster/snapshot/testdata/format-1.snapshot"

// runScripts runs the stories of a directory, with some environment variables set to 1.
func runScripts(t *testing.T, dir string, variables ...string) {
	t.Parallel()
	skipIfShort(t)
	repo, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	testscript.RunT(scriptT{t}, testscript.Params{
		Dir: dir,
		Condition: func(name string) (bool, error) {
			switch name {
			case "thorough":
				return os.Getenv(thoroughVariable) != "", nil
			case "can-be-real":
				return os.Getenv(clusterVariable) != "", nil
			case "real":
				return slices.Contains(variables, realVariable), nil
			}
			return false, fmt.Errorf("unknown condition %q", name)
		},
		Setup: func(env *testscript.Env) error {
			for _, name := range variables {
				env.Setenv(name, "1")
			}
			env.Setenv("REPO", repo)
			env.Setenv("KUBEDRY_OFFLINE", "1")
			env.Setenv("KUBEDRY_HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("KUBECONFIG", os.DevNull)
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("FIXTURES", filepath.Join(repo, "e2e/testdata/fixtures"))
			env.Setenv("MANAGED", filepath.Join(repo, managedSnapshot))
			env.Defer(func() { takeLabsDown(filepath.Join(env.WorkDir, "home")) })
			env.Values[skipKey{}] = env.T().Skip
			recordEvidence(env, repo, dir)
			return useStockKubectl(env)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"given": given, "rehearse": rehearseScript, "status": status, "conforms": conforms,
			"serve": serve, "registry": serveRegistry, "cluster": realCluster, "inside": inside,
			"unmoved": unmoved, "unpack": unpack, "fidelity": fidelity, "prove": prove,
			"up": labUp, "warp": warp, "ssh": ssh, "until": until, "capture": capture, "forward": forward,
			"page": page, "charts": charts, "commit": commit, "discard": discard, "edit": edit,
			"webhooks": serveWebhooks, "operator-files": operatorFiles,
			"need-sandbox": needSandbox, "free-ports": freePorts, "interrupt": interrupt,
			"target": target, "ship": shipScript("ship"), "undo": shipScript("undo"), "sabotage": sabotage,
			"drills": drills, "practise": practise,
			"fix": func(ts *testscript.TestScript, _ bool, _ []string) { applyFix(ts) },
		},
	})
}

// scriptT shows only the end of a long script's log, where its failure is, unless the tests are verbose.
type scriptT struct{ *testing.T }

func (scriptT) Verbose() bool { return testing.Verbose() }

func (t scriptT) Run(name string, script func(testscript.T)) {
	t.T.Run(name, func(t *testing.T) { script(scriptT{t}) })
}

func (t scriptT) Log(args ...any) {
	const shown = 3000
	text := fmt.Sprint(args...)
	if len(text) > shown && !testing.Verbose() {
		text = "..." + text[len(text)-shown:]
	}
	t.T.Log(text)
}

// given NAME... makes the directory "cluster" of those files and no others.
// Each is the script's own, or else one of testdata/fixtures.
func given(ts *testscript.TestScript, _ bool, names []string) {
	ts.Check(os.RemoveAll(ts.MkAbs("cluster")))
	ts.Check(os.Mkdir(ts.MkAbs("cluster"), 0o700))
	for i, name := range names {
		data, err := os.ReadFile(ts.MkAbs(name))
		if err != nil {
			data, err = os.ReadFile(filepath.Join(ts.Getenv("FIXTURES"), name))
		}
		ts.Check(err)
		ts.Check(os.WriteFile(ts.MkAbs(fmt.Sprintf("cluster/%d-%s", i, name)), data, 0o600))
	}
}

// status N PROGRAM ARG... is exec, and wants that exit status.
func status(ts *testscript.TestScript, _ bool, args []string) {
	if got := exitStatus(ts, ts.Exec(args[1], args[2:]...)); strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}

// conforms SCHEMA FILE wants a file to be as one of the repository's schemas says.
func conforms(ts *testscript.TestScript, _ bool, args []string) {
	schema, err := jsonschema.NewCompiler().Compile(filepath.Join(ts.Getenv("REPO"), "schemas", args[0]+".json"))
	ts.Check(err)
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(ts.ReadFile(args[1])))
	ts.Check(err)
	ts.Check(schema.Validate(document))
}

func exitStatus(ts *testscript.TestScript, err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	ts.Check(err)
	return 0
}

// rehearse VERDICT[:CODE,...] ARG... runs kubedry against the cluster that is
// running, or the one that was given, or else the lab, and wants that verdict with exactly those codes. A
// warning's code ends in "?". Standard output becomes a line per entry of the report.
func rehearseScript(ts *testscript.TestScript, _ bool, args []string) {
	flags := []string{"--report=json", "--against=lab"}
	if ts.Getenv("KUBECONFIG") != os.DevNull {
		flags = flags[:1]
	} else if _, err := os.Stat(ts.MkAbs("cluster")); err == nil {
		flags[1] = "--against=cluster"
	}
	got := exitStatus(ts, execInside(ts, slices.Concat([]string{"kubedry"}, flags, args[1:])))
	var r report.Report
	if err := json.Unmarshal([]byte(ts.ReadFile("stdout")), &r); err != nil {
		ts.Fatalf("exit status %d and no report: %v", got, err)
	}
	conforms(ts, false, []string{"report", "stdout"})
	stderr := ts.ReadFile("stderr")
	ts.Check(os.WriteFile(ts.MkAbs("report.json"), []byte(ts.ReadFile("stdout")), 0o600))
	_, _ = fmt.Fprint(ts.Stdout(), digest(r))
	_, _ = fmt.Fprint(ts.Stderr(), stderr)

	for _, f := range r.Findings {
		if f.Summary == "" || f.Cause == "" || f.Fix == "" {
			ts.Fatalf("a finding lacks its summary, cause or fix: %+v", f)
		}
	}
	outcome := outcomeOf(r)
	wantStatus := map[report.Verdict]int{report.Safe: 0, report.Unsafe: 1, report.Unknown: 3}[r.Verdict]
	if outcome != args[0] || got != wantStatus {
		ts.Fatalf("got %s with exit status %d, want %s\n%s", outcome, got, args[0], digest(r))
	}
}

// outcomeOf returns VERDICT[:CODE,...].
func outcomeOf(r report.Report) string {
	var codes []string
	for _, f := range r.Findings {
		codes = append(codes, string(f.Code)+map[report.Severity]string{report.Warning: "?"}[f.Severity])
	}
	return strings.TrimSuffix(string(r.Verdict)+":"+strings.Join(codes, ","), ":")
}

func digest(r report.Report) string {
	var out strings.Builder
	line := func(format string, args ...any) {
		fmt.Fprintln(&out, strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", " / "))
	}
	line("played %s against %s %s", r.Played, r.Source.Name, r.Source.Version)
	for _, f := range r.Findings {
		line("%s %s: %s | %s | %s | %s", f.Code, f.Object, f.Summary, f.Cause, strings.Join(f.Evidence, "; "), f.Fix)
		if f.Location.File != "" {
			line("in %s %s", f.Location, f.Code)
		}
		for _, victim := range f.Victims {
			line("victim %s: %s", victim.Object, victim.Summary)
		}
	}
	for _, f := range r.Preexisting {
		line("preexisting %s %s mended=%t: %s", f.Code, f.Object, f.Mended, f.Cause)
	}
	for _, b := range r.BlindSpots {
		line("unseen %s: %s | %s", b.Object, b.Summary, b.Cause)
	}
	for _, a := range r.Assumptions {
		line("assumed %s: %s", a.Summary, strings.Join(a.Subjects, ", "))
	}
	for _, c := range r.Changes {
		by := ""
		if slices.ContainsFunc(r.Operators, func(o report.Operator) bool { return o.Object == c.By }) {
			by = " by " + c.By.String()
		}
		line("%s %s %s%s", c.Action, c.Object, strings.Join(c.Fields, ","), by)
	}
	for _, o := range r.Operators {
		line("operator %s ran %s", o.Object, cmp.Or(strings.Join(o.Images, ", "), o.Program+" of this machine"))
		for _, s := range o.Stopped {
			line("%s %d of %s", map[bool]string{true: "restarted", false: "removed"}[s.Restarted], s.Pods, s.Object)
		}
	}
	for _, w := range r.Workloads {
		line("ready %s %d %d %d/%d", w.Object, w.ReadyBefore, w.ReadyLowest, w.ReadyAfter, w.Desired)
	}
	return out.String()
}
