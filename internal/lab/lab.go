package lab

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubedry/kubedry/internal/textfmt"
)

// DefaultName is the name of a lab that is given none.
const DefaultName = "default"

// contextPrefix begins the name of each lab's context in a kubeconfig.
const contextPrefix = "kubedry-"

// The files in a lab's directory.
const (
	// lockFile is locked by the daemon for as long as that lives.
	lockFile = "lock"
	// addressFile has the lab's address. It is written once the lab can be used.
	addressFile = "lab.json"
	// failureFile says why the twin has ended, if the daemon lived to see that.
	failureFile    = "failure"
	kubeconfigFile = "kubeconfig"
	// mergeFile records what Merge did to a user's kubeconfig.
	mergeFile = "merged.json"
	auditFile = "audit.log"
	// logFile has upstream's logs, if they were asked for.
	logFile = "kubernetes.log"
)

// Lab is the name of a lab, and kubedry's home directory, below which the lab has its own. The lab need not exist.
type Lab struct{ Name, Home string }

// address is the content of addressFile: how to reach a lab's two ports.
type address struct {
	// Server is the URL of the Kubernetes API, and Control the URL of the control port.
	Server  string
	Control string `json:"Side"`
	CA      []byte
	Token   string
	// DrillToken is the bearer token of kube.DrillUser.
	DrillToken string
}

// Named returns the lab of that name under home, or an error if no lab can have the name.
func Named(home, name string) (Lab, error) {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return Lab{}, fmt.Errorf("a lab's name is up to 63 lower-case letters, digits and inner hyphens, not %q", name)
	}
	home, err := filepath.Abs(home)
	return Lab{Name: name, Home: home}, err
}

// All returns the labs under home that are starting, running or lost, by name.
func All(home string) []Lab {
	entries, _ := os.ReadDir(filepath.Join(home, "labs")) // without the directory there are no labs
	var labs []Lab
	for _, entry := range entries {
		l, err := Named(home, entry.Name())
		if err == nil && l.State() != Absent {
			labs = append(labs, l)
		}
	}
	return labs
}

// Choose returns the lab that a command with no name means: the one whose kubeconfig is among those in use, or else
// the default lab, or else the only one.
func Choose(home string, kubeconfigs []string) (Lab, error) {
	labs := All(home)
	if len(labs) == 0 {
		return Lab{}, errors.New("there is no lab; start one with: kubedry lab up")
	}
	for _, l := range labs {
		if slices.Contains(kubeconfigs, l.Kubeconfig()) {
			return l, nil
		}
	}
	for _, l := range labs {
		if l.Name == DefaultName || len(labs) == 1 {
			return l, nil
		}
	}
	return Lab{}, fmt.Errorf("there are several labs; choose one with --name: %s", Names(labs))
}

// Names lists the names of labs for a message.
func Names(labs []Lab) string {
	return textfmt.Some(textfmt.Each(labs, func(l Lab) string { return l.Name }), 8)
}

func (l Lab) dir() string             { return filepath.Join(l.Home, "labs", l.Name) }
func (l Lab) file(name string) string { return filepath.Join(l.dir(), name) }

// Kubeconfig returns the path of the lab's own kubeconfig.
func (l Lab) Kubeconfig() string { return l.file(kubeconfigFile) }

// Context returns the name of the lab's context, cluster and user in a kubeconfig.
func (l Lab) Context() string { return contextPrefix + l.Name }
