package helm

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kubedry/kubedry/internal/change/program"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// The commands of Helm that can be shipped.
const (
	install   = "install"
	upgrade   = "upgrade"
	rollback  = "rollback"
	uninstall = "uninstall"
)

var verbs = map[string]string{
	install: install, upgrade: upgrade, rollback: rollback,
	uninstall: uninstall, "un": uninstall, "del": uninstall, "delete": uninstall,
}

// Command is a command line of Helm that changes one release.
type Command struct {
	// Program is Helm's name on the path, or its absolute path.
	Program string
	Release Release

	// typed is the command line as the user gave it.
	typed []string
	verb  string
	// words has the arguments after the release's name.
	words []string
	flags []flag
	// files has the content of each file of values, under the name that the flags give it.
	files map[string][]byte
}

// Parse checks a command line that is to be run in a context. namespace may be empty if the command names one.
// It refuses any program but Helm, and whatever could make Helm act on another cluster, namespace or release.
func Parse(args []string, kubeContext, namespace string) (Command, error) {
	if !program.IsHelm(args[0]) {
		return Command{}, fmt.Errorf("%q cannot be shipped: after the --, only helm can, since kubedry could not take "+
			"back what another program does. Give a kubectl command without the --, or rehearse with kubedry try",
			args[0])
	}
	words, flags, err := splitArguments(args[1:])
	if err != nil {
		return Command{}, fmt.Errorf("helm: %w", err)
	}
	if len(words) == 0 || verbs[words[0]] == "" {
		return Command{}, errors.New("of Helm's commands, only install, upgrade, rollback and uninstall can be shipped")
	}
	c := Command{Program: args[0], typed: args, verb: verbs[words[0]], flags: flags}
	c.Release.Namespace = cmp.Or(namespace, c.value("namespace"))
	if err := c.checkFlags(kubeContext); err != nil {
		return Command{}, err
	}
	switch {
	case len(words) < 2:
		return Command{}, fmt.Errorf("helm %s needs the name of a release", c.verb)
	case c.verb == uninstall && len(words) > 2:
		return Command{}, errors.New("a change is to one release; ship each uninstall by itself")
	case c.Release.Namespace == "":
		return Command{}, errors.New("the release needs a namespace. " +
			"Name it with -n: the context's own and HELM_NAMESPACE do not count")
	}
	c.Release.Name = words[1]
	c.words = words[2:]
	c.Release.Driver, err = driverOfEnvironment()
	if err != nil {
		return Command{}, err
	}
	if _, err := exec.LookPath(c.Program); err != nil {
		return Command{}, err
	}
	if strings.ContainsRune(c.Program, filepath.Separator) { // an undo may be run from another directory
		c.Program, err = filepath.Abs(c.Program)
	}
	return c, err
}

// checkFlags returns an error for each flag that cannot be shipped.
func (c Command) checkFlags(kubeContext string) error {
	var refusals []error
	for _, f := range c.flags {
		why := ""
		switch {
		case f.name == "namespace" && f.value != c.Release.Namespace:
			why = fmt.Sprintf("names %q, and the change is in the namespace %q", f.value, c.Release.Namespace)
		case f.name == "kube-context" && f.value != kubeContext:
			why = fmt.Sprintf("names %q, and the change is in the context %q", f.value, kubeContext)
		case f.name == "kubeconfig", strings.HasPrefix(f.name, "kube-") && f.name != "kube-context":
			why = "would change the cluster or the user; give --kubeconfig, --as and the like before the --"
		case f.name == "dry-run" && f.value != "none" && f.value != "false", f.name == "help":
			why = "changes nothing; to rehearse a command, use kubedry try"
		case f.name == "generate-name", f.name == "name-template":
			why = "leaves the release's name open; give the name"
		}
		if why != "" {
			refusals = append(refusals, fmt.Errorf("helm's --%s %s", f.name, why))
		}
	}
	return errors.Join(refusals...)
}

// value returns the last value of the flags with those names, or "".
func (c Command) value(names ...string) string {
	for _, f := range slices.Backward(c.flags) {
		if slices.Contains(names, f.name) {
			return f.value
		}
	}
	return ""
}

// isOn reports whether a switch, which may have several names, is given and not false.
func (c Command) isOn(names ...string) bool {
	value := c.value(names...)
	on, _ := strconv.ParseBool(value)
	return on || value == noValue
}

// Uninstalls reports whether the command removes the release.
func (c Command) Uninstalls() bool { return c.verb == uninstall }

// RollsBackOnFailure reports whether the user asks for a rollback on failure, in the words of Helm 3 or Helm 4.
func (c Command) RollsBackOnFailure() bool { return c.isOn("atomic", "rollback-on-failure") }

// ForcesConflicts reports whether Helm is to take over the fields of other field managers.
func (c Command) ForcesConflicts() bool { return c.isOn("force-conflicts") }

// without returns the command without the flags of those names.
func (c Command) without(names ...string) Command {
	c.flags = kube.Filter(c.flags, func(f flag) bool { return !slices.Contains(names, f.name) })
	return c
}

// with returns the command with one more flag.
func (c Command) with(name, value string) Command {
	c.flags = append(slices.Clip(c.flags), flag{name, value})
	return c
}

// WithoutHooks returns the command with --no-hooks.
func (c Command) WithoutHooks() Command { return c.with("no-hooks", noValue) }

// WithoutWaiting returns a command that makes the same writes to the release's own objects, and waits for nothing.
func (c Command) WithoutWaiting() Command {
	return c.without("wait", "wait-for-jobs", "atomic", "rollback-on-failure").WithoutHooks()
}

// Args returns the command line that is run.
//
// Helm's own rollback on failure deletes whatever the failed revision has added, data included. So the command only
// waits, as it would with those flags, and the caller does the going back.
func (c Command) Args() []string {
	if wait := c.value("wait"); c.RollsBackOnFailure() && (wait == "" || wait == "false" || wait == "hookOnly") {
		c = c.without("wait").with("wait", noValue)
	}
	c = c.without("atomic", "rollback-on-failure", "cleanup-on-fail", "kube-context", "namespace")
	c = c.with("namespace", c.Release.Namespace)
	flags := textfmt.Each(c.flags, flag.String)
	return slices.Concat([]string{c.Program, c.verb}, flags, []string{"--", c.Release.Name}, c.words)
}
