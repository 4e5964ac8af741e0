package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/kubedry/kubedry/internal/cluster/live"
)

// result is what a user gets from one command line.
type result struct {
	status         int
	stdout, stderr string
}

// isolate gives a test an empty working directory, home and kubeconfig.
func isolate(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	t.Setenv("KUBEDRY_HOME", t.TempDir())
	t.Setenv("KUBECONFIG", os.DevNull)
	t.Setenv("KUBERC", "off")
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("KUBEDRY_OFFLINE", "1")
}

func writeFile(t *testing.T, name, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

// runLine runs a command line that starts with the program's name. The line must not get as far as starting a twin.
func runLine(t *testing.T, line string, more ...string) result {
	t.Helper()
	streams, _, stdout, stderr := genericiooptions.NewTestIOStreams()
	status := Run(t.Context(), append(strings.Fields(line), more...), streams)
	return result{status, stdout.String(), stderr.String()}
}

// wantRefusal wants exit status 2 and an error with the given text.
func wantRefusal(t *testing.T, line, want string) {
	t.Helper()
	if got := runLine(t, line); got.status != exitCouldNotRun || !strings.Contains(got.stderr, want) {
		t.Errorf("%s: got %+v, want status 2 and %q", line, got, want)
	}
}

func TestFlagsMayStandAnywhere(t *testing.T) {
	tests := []struct{ line, command, flag, value string }{
		{"-n shop --context prod apply -f a.yaml", "apply", "namespace", "shop"},
		{"-nshop apply -f a.yaml", "apply", "namespace", "shop"},
		{"-n apply delete pod a", "delete", "namespace", "apply"},
		{"--offline apply -f a.yaml", "apply", "offline", "true"},
		{"--real_time --warnings-as-errors cordon a", "cordon", "real-time", "true"},
		{"--insecure-skip-tls-verify set --offline image deploy/a a=b", "set image", "offline", "true"},
		{"--against lab --runs 2 -v 1 what-if node-down", "what-if", "runs", "2"},
		{"--against=lab --report-file=json=a try -- helm --wait", "try", "against", "lab"},
		{"--real-time --against lab lab up", "lab up", "real-time", "true"},
		{"lab --offline --real-time --context prod up", "lab up", "context", "prod"},
		{"--report json lab --name big status", "lab status", "report", "json"},
		{"--offline sweep --real-time -l a=b drain --shard 0/2", "sweep drain", "selector", "a=b"},
		{"sweep --max-unavailable 2 --jobs 1 upgrade", "sweep upgrade", "max-unavailable", "2"},
		{"--context p --real-time ship --yes -n a rollout restart deploy/a", "ship rollout restart", "yes", "true"},
		{"--horizon 1m --assume a --allow Outage undo 5f3a9c21", "undo", "horizon", "1m0s"},
		{"--offline --kubeconfig k drill --break-context p start --random", "drill start", "kubeconfig", "k"},
		{"--config c --fail-on warning --offline why", "why", "fail-on", "warning"},
		{"--config c --report json --horizon 1m snapshot a", "snapshot", "config", "c"},
		{"--report html report merge a", "report merge", "report", "html"},
		{"--offline -n shop help apply", "help", "namespace", "shop"},
	}
	for _, test := range tests {
		c, err := parseLine(strings.Fields(test.line))
		if err != nil || pathBelowRoot(c) != test.command {
			t.Errorf("%s: got command %q, %v", test.line, pathBelowRoot(c), err)
		} else if got := c.Flags().Lookup(test.flag).Value.String(); got != test.value {
			t.Errorf("%s: --%s is %q, want %q", test.line, test.flag, got, test.value)
		}
	}
}

func TestAFlagOfKubectlWinsOverAGlobalFlagOfTheSameName(t *testing.T) {
	c, err := parseLine(strings.Fields("create rolebinding a --role r --user alice --user bob"))
	if err != nil {
		t.Fatal(err)
	}
	if got := c.Flags().Lookup("user").Value.String(); got != "[alice,bob]" {
		t.Errorf("--user is %s", got)
	}
}

func TestEveryCommandAcceptsTheGlobalFlags(t *testing.T) {
	root := testRoot()
	global := strings.Fields("--offline --insecure-skip-tls-verify -v 2 -n shop --kubeconfig k --as alice")
	visitShown(root, func(c *cobra.Command) {
		found, rest, err := root.Find(slices.Concat(global, strings.Fields(c.CommandPath())[1:]))
		if err == nil {
			err = found.ParseFlags(rest)
		}
		if err != nil || found != c {
			t.Errorf("%s: found %s, %v", c.CommandPath(), found.CommandPath(), err)
		}
	})
}

func TestHelpShowsOnlyTheSharedFlagsThatApply(t *testing.T) {
	const (
		connection = "as context kubeconfig namespace "
		twin       = "assume max-pods offline operator operator-image operator-wait real-time v without-stand-in "
		verdict    = "allow allow-reason config fail-on report report-file "
	)
	for command, flags := range map[string]string{
		"set image": connection + twin + verdict +
			"against ask-webhooks find-fix horizon kubernetes-version runs whole",
		"what-if":      connection + twin + verdict + "against horizon kubernetes-version runs whole",
		"try":          connection + twin + verdict + "against ask-webhooks horizon kubernetes-version whole",
		"sweep drain":  connection + twin + verdict + "against horizon kubernetes-version whole",
		"ship apply":   connection + twin + verdict + "horizon whole",
		"undo":         connection + twin + verdict + "horizon whole",
		"snapshot":     connection + twin + "against config horizon kubernetes-version",
		"lab up":       connection + twin + "against config kubernetes-version",
		"why":          connection + verdict + "against",
		"history":      "report report-file",
		"report merge": "report report-file",
		"lab status":   "kubeconfig",
		"drill start":  "kubeconfig",
		"version":      "",
		"":             "",
	} {
		c, _, err := testRoot().Find(strings.Fields(command))
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, title := range sectionOrder[1:] {
			flagsInSection(c, title).VisitAll(func(f *pflag.Flag) { got = append(got, f.Name) })
		}
		if want := sortedOnce(strings.Fields(flags)); !slices.Equal(sortedOnce(got), want) {
			t.Errorf("%q shows %v, want %v", command, sortedOnce(got), want)
		}
	}
}

func TestAFlagThatDoesNotApplyIsExplained(t *testing.T) {
	isolate(t)
	for line, want := range map[string]string{
		"kubedry try --runs 2 -- true":                  "--runs is for: kubectl's commands, plan, what-if",
		"kubedry --against lab ship cordon a":           "ship cordon takes no --against. --against is for rehearsals",
		"kubedry undo a --kubernetes-version 1.36":      "its cluster's own version",
		"kubedry --real-time why":                       "why takes no --real-time",
		"kubedry drill start --random --context prod":   "drill start takes no --context. A drill runs in a lab",
		"kubedry --server s drill hint":                 "drill hint takes no --server",
		"kubedry sweep upgrade --shard 0/2":             "cannot be sharded",
		"kubedry sweep drain --max-unavailable 2":       "--max-unavailable is for: sweep upgrade",
		"kubedry report merge a --fail-on warning":      "report merge takes no --fail-on",
		"kubedry lab status --report-file json=a":       "lab status takes no --report-file",
		"kubedry apply -f a --yes":                      "--yes is for: drill start, ship, undo",
		"kubedry apply -f a --forse":                    "unknown flag: --forse; see kubedry apply --help",
		"kubedry why --ignore-daemonsets":               "unknown flag: --ignore-daemonsets",
		"kubectl-dry --offline version --horizon 1m":    "version takes no --horizon",
		"kubectl-dry --offline version --no-such-thing": "see kubectl dry version --help",
	} {
		wantRefusal(t, line, want)
	}
}

func TestBadValuesAreNamed(t *testing.T) {
	isolate(t)
	for line, want := range map[string]string{
		"cordon a --against=":                                "--against is empty",
		"lab up --against=":                                  "--against is empty",
		"cordon a --runs 0":                                  "--runs is from 1 to 1000",
		"cordon a --horizon 0s":                              "--horizon must be positive",
		"cordon a --max-pods 0":                              "--max-pods is from 1",
		"cordon a --kubernetes-version 1.2":                  "--kubernetes-version: ",
		"cordon a --without-stand-in nothing":                "--without-stand-in: ",
		"cordon a --operator manager":                        "is not auto, NAMESPACE/NAME or",
		"cordon a --operator a/b=./absent":                   "--operator: ",
		"cordon a --operator a/b=sh --operator a/b":          "a/b is given twice",
		"cordon a --operator auto --operator-wait 0s":        "--operator-wait is from 1s",
		"cordon a --operator auto --operator-image a":        "is not IMAGE=PATH",
		"cordon a --operator auto --operator-image a=absent": "--operator-image: ",
		"cordon a --operator-image a=b":                      "--operator-image needs --operator",
		"cordon a --assume absent":                           "--assume: ",
		"cordon a":                                           "there is no cluster to copy",
		"cordon a --ask-webhooks --against lab":              "--ask-webhooks needs a live cluster",
		"why --fail-on never":                                "--fail-on is error or warning",
		"why --allow Outrage":                                "--allow: ",
		"why --allow-reason x":                               "--allow-reason needs --allow",
		"why --config absent":                                "--config: ",
		"why --report pdf":                                   "--report is one of",
		"why --report-file pdf=a":                            "FORMAT=FILE",
		"why --report-file json=.":                           "is a directory",
		"why --report-file json=absent/a":                    "cannot be written",
		"why a/b/c":                                          "why takes one TYPE/NAME",
		"lab status --report html":                           "only text or json",
		"history --report html":                              "without an ID",
		"lab up --nodes 0":                                   "--nodes is from 1",
		"sweep everything":                                   "sweep takes one of",
		"sweep drain --shard 0/2":                            "needs --against a snapshot",
		"sweep upgrade --max-unavailable 0%":                 "--max-unavailable is a positive",
		"ship cordon a":                                      "ship needs --context",
		"ship delete pods --all --context prod":              "--allow-all",
		"undo a --settle 0s":                                 "must be positive",
		"drill hint --break-context=":                        "--break-context is empty",
		"drill start":                                        "or --random",
	} {
		wantRefusal(t, "kubedry "+line, want)
	}
}

func TestAReportFileNeverReplacesAnInput(t *testing.T) {
	isolate(t)
	const content = configHeader
	for _, line := range []string{
		"why --against lab --config input",
		"why --kubeconfig input",
		"cordon a --against absent --assume input",
		"try --against absent -- cat --file=input",
		"report merge input",
	} {
		writeFile(t, "input", content)
		wantRefusal(t, "kubedry --report-file json=input "+line, "input")
		if after, _ := os.ReadFile("input"); string(after) != content {
			t.Errorf("%s: the input has become %q", line, after)
		}
	}
}

func TestOnlyRehearsalsFindTheRepositorysConfig(t *testing.T) {
	isolate(t)
	writeFile(t, configName, configHeader+"misspelt: true\n")
	for line, found := range map[string]bool{
		"cordon a":               true,
		"try -- true":            true,
		"what-if node-down":      true,
		"sweep drain":            true,
		"cordon a --config=":     false,
		"why":                    false,
		"snapshot a":             false,
		"ship cordon a":          false,
		"lab up --against other": false,
	} {
		got := runLine(t, "kubedry "+line)
		if strings.Contains(got.stderr, `unknown field "misspelt"`) != found {
			t.Errorf("%s: got %+v", line, got)
		}
	}
}

func TestOfflineComesFromTheFlagOrTheEnvironment(t *testing.T) {
	for value, want := range map[string]bool{"": false, "0": false, "false": false, "1": true, "true": true} {
		t.Setenv("KUBEDRY_OFFLINE", value)
		if got := new(twinFlags).isOffline(); got != want {
			t.Errorf("with KUBEDRY_OFFLINE=%s, offline is %v", value, got)
		}
		if flags := (twinFlags{offline: true}); !flags.isOffline() {
			t.Errorf("KUBEDRY_OFFLINE=%s overrides --offline", value)
		}
	}
}

// A failing "export KUBECONFIG=$(kubedry lab kubeconfig)" must not leave kubectl on the user's own cluster.
func TestLabKubeconfigNeverPrintsNothing(t *testing.T) {
	isolate(t)
	for _, line := range []string{"kubedry lab kubeconfig", "kubedry lab kubeconfig --against lab"} {
		if got := runLine(t, line); got.status != exitCouldNotRun || got.stdout != os.DevNull+"\n" {
			t.Errorf("%s: got %+v", line, got)
		}
	}
}

func TestCompletion(t *testing.T) {
	isolate(t)
	writeFile(t, "config", "{apiVersion: v1, kind: Config, contexts: [{name: prod}, {name: test}]}")
	tests := []struct{ line, typed, want string }{
		{"kubedry __complete why", "--r", "--report --report-file"},
		{"kubedry __complete what-if", "--r", "--real-time --report --report-file --runs"},
		{"kubedry __complete ship cordon", "--ag", ""},
		{"kubedry __complete version", "--c", ""},
		{"kubedry __complete lab status --report", "", "json text"},
		{"kubedry __complete --kubeconfig config --context", "p", "prod"},
		{"kubedry __complete --offline --against lab drain", "worker-1", "worker-1"},
		{"kubedry __complete sweep", "z", "zone-down"},
		{"kubectl_complete-dry --against lab what-if node-down", "c", "cp-1"},
	}
	for _, test := range tests {
		var words []string
		for line := range strings.Lines(runLine(t, test.line, test.typed).stdout) {
			if !strings.HasPrefix(line, ":") { // cobra ends with a directive for the shell
				words = append(words, strings.Fields(line)[0])
			}
		}
		if got := strings.Join(sortedOnce(words), " "); got != test.want {
			t.Errorf("%s %s: got %q, want %q", test.line, test.typed, got, test.want)
		}
	}
}

func TestTwinFlagsReachTheTwin(t *testing.T) {
	isolate(t)
	writeFile(t, "assume", "{apiVersion: kubedry/v1, kind: Assumptions, images: [{match: from-flag}]}")
	writeFile(t, "config", configHeader+"assume: {images: [{match: from-config}]}")
	r := newRehearsal(&console{IOStreams: genericiooptions.NewTestIOStreamsDiscard()})
	c := &cobra.Command{RunE: func(c *cobra.Command, _ []string) error { return r.parse(c) }}
	r.addTo(c)
	c.SetArgs(strings.Fields("--against lab --assume assume --config config --max-pods 7 --real-time " +
		"--without-stand-in finalizers --without-stand-in cert-manager"))
	if err := c.ExecuteContext(t.Context()); err != nil {
		t.Fatal(err)
	}
	got, err := r.twinOptions(t.Context(), live.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if got.MaxPods != 7 || !got.RealTime || !slices.Equal(got.WithoutStandIns, []string{"finalizers", "cert-manager"}) {
		t.Errorf("got %+v", got.Config)
	}
	if images := got.Assumptions.Images; len(images) != 2 || images[0].Match != "from-flag" {
		t.Errorf("got the image rules %+v, want that of --assume first", images)
	}
}

func TestStandInsAreListed(t *testing.T) {
	for line, want := range map[string]string{
		"kubedry stand-ins":               "\ncert-manager ",
		"kubedry stand-ins --report json": `"name": "cert-manager"`,
	} {
		if got := runLine(t, line); got.status != exitSafe || !strings.Contains(got.stdout, want) {
			t.Errorf("%s: got %+v", line, got)
		}
	}
}
