// Package fault is the catalogue of reversible faults, and what injects, checks and restores
// one. It knows only the Kubernetes API and a Reach, so it works on a twin, a lab and a real cluster.
package fault

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/twin/assumptions"
)

// Fault is a fault file. Its form is a public contract, which docs/faults.md describes.
type Fault struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	Area       Area   `json:"area"`
	Summary    string `json:"summary"`

	Find   []Finder `json:"find"`
	Inject []Step   `json:"inject"`
	// MissingImages has globs of the images that no registry has.
	MissingImages []string `json:"missingImages,omitempty"`
	// ShowsAfter is how long the symptoms take to be plain, and RecoversWithin how long they may outlast a fix.
	ShowsAfter     report.Duration `json:"showsAfter,omitempty"`
	RecoversWithin report.Duration `json:"recoversWithin,omitempty"`
	Checks         []Check         `json:"mended"`

	Symptom string `json:"symptom"`
	Hints   []Hint `json:"hints"`
	Cause   string `json:"cause"`
	// Fix has commands for a shell.
	Fix []string `json:"fix"`
}

// Area is the part of a cluster that a fault is in.
type Area string

// Areas has them in the order in which faults can be stacked: each may stop what those before it need.
var Areas = []Area{"workload", "network", "node", "control-plane"}

const (
	// targetRole is the role that a user can choose an object for, and that is meant where none is named.
	targetRole = "target"
	// wholeCluster stands for a role in a check that may use any pod.
	wholeCluster = "cluster"
)

// Finder picks the objects for a role.
type Finder struct {
	As        string   `json:"as,omitempty"`
	Resources []string `json:"resources"`
	Selector  string   `json:"selector,omitempty"`
	// Name and Namespace usually come from an earlier role.
	Name      string `json:"name,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	// Agent keeps the DaemonSets that are network agents.
	Agent bool `json:"agent,omitempty"`
	// Hosting keeps the nodes that have pods of an earlier role.
	Hosting string `json:"hosting,omitempty"`
	// Drill selects, in a drill, a part of its application or the nodes that host that.
	Drill string `json:"drill,omitempty"`
	// By is a label. One of its values is picked, with all the objects that have it.
	By string `json:"by,omitempty"`
	// All takes every match where the user has chosen none.
	All bool `json:"all,omitempty"`
	// Optional lets there be no match. Whatever uses the role is then left out.
	Optional bool `json:"optional,omitempty"`
}

func (f Finder) role() string { return cmp.Or(f.As, targetRole) }

// Step does exactly one thing, once for each object of a role.
type Step struct {
	Object string `json:"object,omitempty"`

	// Patch is a strategic merge patch, or a JSON patch if it is a list.
	Patch       json.RawMessage `json:"patch,omitempty"`
	Replace     *Replacement    `json:"replace,omitempty"`
	Create      json.RawMessage `json:"create,omitempty"`
	Restart     bool            `json:"restart,omitempty"`
	Delete      bool            `json:"delete,omitempty"`
	Shell       *Shell          `json:"shell,omitempty"`
	PowerOff    bool            `json:"powerOff,omitempty"`
	AwaitNoPods bool            `json:"awaitNoPods,omitempty"`
	Pause       report.Duration `json:"pause,omitempty"`
}

// Replacement edits the text in a field by a regular expression.
type Replacement struct {
	Field   []string `json:"field"`
	Pattern string   `json:"pattern"`
	With    string   `json:"with"`
}

// Shell changes a node's files.
type Shell struct {
	// Saves has shell patterns for every file that Run changes, makes or removes.
	Saves []string `json:"saves"`
	Run   string   `json:"run"`
	// Then follows both Run and the restoring of the files.
	Then string `json:"then,omitempty"`
	// Directory is where all that happens. It promises that nothing else is touched, so that a pod can do it on a real node.
	Directory string `json:"directory,omitempty"`
}

// Check is a test of behaviour that a healthy cluster passes.
type Check struct {
	Test   string `json:"test"`
	Object string `json:"object,omitempty"`
	// Run is the script of the test exec, and Path the URL of the test answers.
	Run  string `json:"run,omitempty"`
	Path string `json:"path,omitempty"`
}

// Hint is a row of a decision table.
type Hint struct {
	Look string `json:"look"`
	If   string `json:"if"`
	Then string `json:"then"`
}

// Recovery is how long the symptoms may outlast a fix.
func (f Fault) Recovery() time.Duration {
	return cmp.Or(time.Duration(f.RecoversWithin), 90*time.Second)
}

// NeedsMachines reports whether the fault takes more than the API to inject or to undo.
func (f Fault) NeedsMachines() bool {
	return slices.ContainsFunc(f.Inject, func(s Step) bool { return s.PowerOff || s.Shell != nil && s.Shell.Directory == "" })
}

// PowersOff reports whether the fault switches machines off.
func (f Fault) PowersOff() bool {
	return slices.ContainsFunc(f.Inject, func(s Step) bool { return s.PowerOff })
}

// Assume returns a user's assumptions, with what the fault needs ahead of them.
func (f Fault) AddAssumptions(file assumptions.File) assumptions.File {
	for _, glob := range f.MissingImages {
		file.Images = slices.Concat([]assumptions.ImageRule{{Match: glob, Missing: true}}, file.Images)
	}
	return file
}

// Target returns the finder of the role that a user can choose an object for.
func (f Fault) Target() Finder {
	for _, finder := range f.Find {
		if finder.role() == targetRole {
			return finder
		}
	}
	return Finder{}
}
