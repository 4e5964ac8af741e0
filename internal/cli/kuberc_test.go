package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericiooptions"
)

const kubercHeader = "apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\n"

func TestKubercGivesDefaults(t *testing.T) {
	isolate(t)
	writeFile(t, "kuberc", kubercHeader+`defaults:
- {command: apply, options: [{name: server-side, default: "true"}, {name: context, default: prod}]}
- {command: delete, options: [{name: interactive, default: "true"}]}
- {command: rollout undo, options: [{name: to-revision, default: "2"}]}
- {command: create job, options: [{name: image, default: tools}]}
- {command: scale, options: [{name: operator, default: "ops/operator=./program"}]}
- {command: get, options: [{name: output, default: wide}]}`)
	t.Setenv("KUBERC", "kuberc")
	for _, test := range []struct{ line, flag, want string }{
		{"apply", "server-side", "true"},
		{"apply --server-side=false", "server-side", "false"},
		{"apply", "context", "prod"},
		{"ship apply", "server-side", "true"},
		{"ship apply", "context", ""},
		{"delete", "interactive", "false"},
		{"rollout undo", "to-revision", "2"},
		{"create job", "image", "tools"},
		{"create cronjob", "image", ""},
		{"undo", "context", ""},
		{"scale", "operator", "[]"},
	} {
		streams, _, _, stderr := genericiooptions.NewTestIOStreams()
		root, words := newRoot(&console{IOStreams: streams}), strings.Fields(test.line)
		c, _, err := root.Find(words)
		if err != nil {
			t.Fatal(err)
		}
		c.Args, c.RunE = nil, func(*cobra.Command, []string) error { return nil }
		c.Flags().VisitAll(func(flag *pflag.Flag) { delete(flag.Annotations, cobra.BashCompOneRequiredFlag) })
		root.SetArgs(words)
		err = root.Execute()
		if got := c.Flag(test.flag).Value.String(); got != test.want || err != nil || stderr.Len() > 0 {
			t.Errorf("%s has --%s=%s, want %q; error: %v %s", test.line, test.flag, got, test.want, err, stderr)
		}
	}
}

func TestKubercDefaultsReachTheLine(t *testing.T) {
	isolate(t)
	writeFile(t, "rc", kubercHeader+"defaults: [{command: apply, options: [{name: dry-run, default: client}]}]")
	t.Setenv("KUBERC", "")
	if got := runLine(t, "kubedry apply -f app.yaml --kuberc rc"); !strings.Contains(got.stderr, "--dry-run would") {
		t.Errorf("got %+v", got)
	}
}

func TestKubercDecidesWhetherACredentialPluginRuns(t *testing.T) {
	for policy, runs := range map[string]bool{"DenyAll": false, "AllowAll": true} {
		isolate(t)
		// The plugin gives no credential, so no request is sent.
		writeFile(t, "kubeconfig", `{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
  clusters: [{name: c, cluster: {server: "https://cluster.invalid"}}],
  users: [{name: u, user: {exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never,
    command: touch, args: [ran, `+policy+`]}}}]}`)
		writeFile(t, "kuberc", kubercHeader+"credentialPluginPolicy: "+policy)
		t.Setenv("KUBERC", "kuberc")
		got := runLine(t, "kubedry snapshot copy --kubeconfig kubeconfig")
		if _, err := os.Stat("ran"); (err == nil) != runs || got.status != exitCouldNotRun {
			t.Errorf("%s: got %+v, and of the plugin's file: %v", policy, got, err)
		}
	}
}
