package helm

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// These lists have the flags of install, upgrade, rollback and uninstall, from the help of Helm 3.19 and Helm 4.2.
// kubedry needs them only to tell a flag's value from an argument. Helm itself checks the rest.
var (
	switches = strings.Fields(`atomic cleanup-on-fail create-namespace debug dependency-update devel
		disable-openapi-validation dry-run enable-dns force force-conflicts force-replace generate-name help
		hide-notes hide-secret ignore-not-found insecure-skip-tls-verify install keep-history
		kube-insecure-skip-tls-verify no-hooks pass-credentials plain-http recreate-pods render-subchart-notes
		replace reset-then-reuse-values reset-values reuse-values rollback-on-failure skip-crds
		skip-schema-validation take-ownership verify wait wait-for-jobs`)
	flagsWithValue = strings.Fields(`burst-limit ca-file cascade cert-file color colour content-cache description
		history-max key-file keyring kube-apiserver kube-as-group kube-as-user kube-ca-file kube-context
		kube-tls-server-name kube-token kubeconfig labels name-template namespace output password post-renderer
		post-renderer-args qps registry-config repo repository-cache repository-config server-side set set-file
		set-json set-literal set-string timeout username values version`)
	shorthands = map[string]string{
		"generate-name": "g", "help": "h", "install": "i", "labels": "l", "namespace": "n", "output": "o",
		"values": "f",
	}
)

// noValue is the value of a switch that was given without one.
const noValue = "\x00"

// flag is one flag of a command line, under its long name.
type flag struct{ name, value string }

func (f flag) String() string {
	if f.value == noValue {
		return "--" + f.name
	}
	return "--" + f.name + "=" + f.value
}

// splitArguments divides Helm's arguments as Helm does. A flag that it does not know must be written as --name=value.
func splitArguments(args []string) (words []string, flags []flag, err error) {
	set := pflag.NewFlagSet("helm", pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	for _, name := range slices.Concat(switches, flagsWithValue) {
		set.StringP(name, shorthands[name], "", "")
	}
	for _, name := range switches {
		set.Lookup(name).NoOptDefVal = noValue
	}
	if len(args) > 0 && args[0] == "install" { // only there is it a switch
		set.Lookup("server-side").NoOptDefVal = noValue
	}
	for _, arg := range args {
		given, _, hasValue := strings.Cut(arg, "=")
		if name, isLong := strings.CutPrefix(given, "--"); isLong && hasValue && set.Lookup(name) == nil {
			set.String(name, "", "")
		}
	}
	err = set.ParseAll(args, func(f *pflag.Flag, value string) error {
		flags = append(flags, flag{f.Name, value})
		return nil
	})
	if err != nil && strings.HasPrefix(err.Error(), "unknown flag") {
		err = fmt.Errorf("%w; if your Helm has it, write it with its value, as in --name=true", err)
	}
	return set.Args(), flags, err
}
