// Package lab keeps twins running for people to use with kubectl.
//
// A lab is three processes. The command that starts it leaves a keeper behind, which holds the
// lab's lock, answers questions about images, and is the parent of the twin. Later commands
// find the twin through the lab's directory, and talk to it through a side door of its own.
package lab

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubedry/kubedry/internal/textfmt"
)

// DefaultName is that of a lab that is given none.
const DefaultName = "default"

// The files in a lab's directory.
const (
	lockFile       = "lock"
	recordFile     = "lab.json"
	failureFile    = "failure"
	kubeconfigFile = "kubeconfig"
	mergeFile      = "merged.json"
	auditFile      = "audit.log"
	logFile        = "kubernetes.log"
)

// Lab is a name, and the directory for a lab of that name. There need not be one.
type Lab struct{ Name, Home string }

// record is what a keeper writes down once its lab can be used.
type record struct {
	Server, Side string
	CA           []byte
	Token        string
}

// Named returns the lab of that name under home.
func Named(home, name string) (Lab, error) {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return Lab{}, fmt.Errorf("a lab's name is up to 63 lower-case letters, digits and inner hyphens, not %q", name)
	}
	home, err := filepath.Abs(home)
	return Lab{name, home}, err
}

// All returns the labs under home, whatever their state.
func All(home string) (labs []Lab) {
	entries, _ := os.ReadDir(filepath.Join(home, "labs")) // without the directory there are none
	for _, entry := range entries {
		if l, err := Named(home, entry.Name()); err == nil && l.State() != Absent {
			labs = append(labs, l)
		}
	}
	return labs
}

// Choose returns the lab that a command with no name means: the one whose
// kubeconfig is among those in use, or else the default one, or else the only one.
func Choose(home string, kubeconfigs []string) (Lab, error) {
	labs := All(home)
	for _, meant := range []func(Lab) bool{
		func(l Lab) bool { return slices.Contains(kubeconfigs, l.Kubeconfig()) },
		func(l Lab) bool { return l.Name == DefaultName || len(labs) == 1 },
	} {
		if i := slices.IndexFunc(labs, meant); i >= 0 {
			return labs[i], nil
		}
	}
	if len(labs) == 0 {
		return Lab{}, errors.New("there is no lab; start one with: kubedry lab up")
	}
	return Lab{}, fmt.Errorf("there are several labs; choose one with --name: %s", Names(labs))
}

// Names lists labs for a message.
func Names(labs []Lab) string {
	var names []string
	for _, l := range labs {
		names = append(names, l.Name)
	}
	return textfmt.Some(names, 8)
}

func (l Lab) dir() string             { return filepath.Join(l.Home, "labs", l.Name) }
func (l Lab) file(name string) string { return filepath.Join(l.dir(), name) }

// Kubeconfig is the path of the lab's own.
func (l Lab) Kubeconfig() string { return l.file(kubeconfigFile) }

// Context is the name of its context, cluster and user in a kubeconfig.
func (l Lab) Context() string { return "kubedry-" + l.Name }

// State is where a lab is in its life.
type State string

// The states.
const (
	Absent   State = "absent"
	Starting State = "starting"
	Running  State = "running"
	// Lost is a lab that has ended without being taken down.
	Lost State = "lost"
)

// State asks the kernel, so that no file left behind by a crash can mislead it.
func (l Lab) State() State {
	_, kept := l.keeper()
	_, unrecorded := os.Stat(l.file(recordFile))
	_, unfailed := os.Stat(l.file(failureFile))
	switch {
	case unfailed == nil, !kept && unrecorded == nil:
		return Lost
	case !kept:
		return Absent
	case unrecorded != nil:
		return Starting
	}
	return Running
}

// Check returns why the lab cannot be used, or nil.
func (l Lab) Check() error {
	switch l.State() {
	case Absent:
		return fmt.Errorf("there is no lab %q; start it with: kubedry lab up %s", l.Name, l.Name)
	case Starting:
		return fmt.Errorf("lab %q is still starting", l.Name)
	case Lost:
		failure, _ := os.ReadFile(l.file(failureFile)) // a keeper that was killed leaves none
		return fmt.Errorf("lab %[1]q is not running: %[2]s\nIt lived in memory, so its cluster is gone. Start a new one with: kubedry lab up %[1]s",
			l.Name, cmp.Or(string(failure), "its process was killed, or the machine was restarted."))
	}
	return nil
}
