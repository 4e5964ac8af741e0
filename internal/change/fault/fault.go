package fault

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/kubedry/kubedry/internal/cluster/assumptions"
	"github.com/kubedry/kubedry/internal/report"
)

// Fault is a fault file. Its form is a public contract, which docs/faults.md describes.
type Fault struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	Area       Area   `json:"area"`
	Summary    string `json:"summary"`

	// Find says which objects take which role.
	Find []Finder `json:"find"`
	// Inject has the steps that break the cluster.
	Inject []Step `json:"inject"`
	// MissingImages has globs of the images that no registry has.
	MissingImages []string `json:"missingImages,omitempty"`
	// ShowsAfter is how long the symptoms take to become obvious.
	ShowsAfter report.Duration `json:"showsAfter,omitempty"`
	// RecoversWithin is how long the symptoms may last after a fix.
	RecoversWithin report.Duration `json:"recoversWithin,omitempty"`
	// Checks has the tests that a healthy cluster passes.
	Checks []Check `json:"mended"`
	// FixMayChange has regular expressions for the lines and flags in nodes' files that a real fix may change,
	// besides those that the fault itself changes.
	FixMayChange []string `json:"fixMayChange,omitempty"`

	Symptom string `json:"symptom"`
	Hints   []Hint `json:"hints"`
	// Diagnosis is the shortest way from the symptom to the cause.
	Diagnosis []Observation `json:"diagnosis,omitempty"`
	Cause     string        `json:"cause"`
	// Fix has the shell commands that fix the fault.
	Fix []string `json:"fix"`
}

// Area is the part of a cluster that a fault is in.
type Area string

// Areas lists the areas in the order in which faults are injected when there are several.
// A fault in a later area may stop something that the injection of an earlier fault needs.
var Areas = []Area{"workload", "network", "node", "control-plane"}

const (
	// targetRole is the role whose object a user can choose. It is the default wherever a role can be named.
	targetRole = "target"
	// wholeCluster takes the place of a role in a check that may run in any pod.
	wholeCluster = "cluster"
)

// Finder picks the objects for a role.
type Finder struct {
	// As is the name of the role. The finder without a name finds the target.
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
	// Drill is a label selector that counts only in a drill. It keeps a part of the drill's application, or the
	// nodes that host that part.
	Drill string `json:"drill,omitempty"`
	// By is a label. One of its values is picked, and all objects with that value take the role.
	By string `json:"by,omitempty"`
	// All takes every matching object, unless the user names one.
	All bool `json:"all,omitempty"`
	// Optional allows that no object matches. Whatever uses the role is then skipped.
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
	// Then runs after Run, and again after the files have been restored.
	Then string `json:"then,omitempty"`
	// Directory is where the scripts run. It promises that they touch nothing outside it, so that a pod can run
	// them on a real node.
	Directory string `json:"directory,omitempty"`
}

// Check is a test of behaviour that a healthy cluster passes.
type Check struct {
	Test   string `json:"test"`
	Object string `json:"object,omitempty"`
	// Run is the script of the tests "exec" and "shell".
	Run string `json:"run,omitempty"`
	// Path is the URL path of the test "answers".
	Path string `json:"path,omitempty"`
}

// Hint says where to look, and what to conclude if one sees a certain thing there.
type Hint struct {
	Look string `json:"look"`
	If   string `json:"if"`
	Then string `json:"then"`
}

// Observation is a command, and a telling part of what it prints while the fault is there.
type Observation struct {
	Look  string `json:"look"`
	Shows string `json:"shows"`
}

// defaultRecovery is the default of Fault.RecoversWithin.
const defaultRecovery = 90 * time.Second

// Recovery returns how long the symptoms may last after a fix.
func (f Fault) Recovery() time.Duration {
	return cmp.Or(time.Duration(f.RecoversWithin), defaultRecovery)
}

// NeedsMachines reports whether the fault takes more than the API to inject or to undo.
func (f Fault) NeedsMachines() bool {
	return slices.ContainsFunc(f.Inject, func(s Step) bool {
		return s.PowerOff || s.Shell != nil && s.Shell.Directory == ""
	})
}

// PowersOff reports whether the fault switches machines off.
func (f Fault) PowersOff() bool {
	return slices.ContainsFunc(f.Inject, func(s Step) bool { return s.PowerOff })
}

// AddAssumptions returns a user's assumptions, preceded by those that the fault needs.
func (f Fault) AddAssumptions(file assumptions.File) assumptions.File {
	for _, glob := range f.MissingImages {
		file.Images = slices.Concat([]assumptions.ImageRule{{Match: glob, Missing: true}}, file.Images)
	}
	return file
}

// Target returns the finder of the role whose object a user can choose.
func (f Fault) Target() Finder {
	for _, finder := range f.Find {
		if finder.role() == targetRole {
			return finder
		}
	}
	return Finder{}
}
