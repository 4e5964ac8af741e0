package change

import "github.com/kubedry/kubedry/internal/kube"

// Intent is what a change was asked to do. What was asked for is no finding, so the analysis reads the
// intent, and never guesses it from the command that was typed.
type Intent struct {
	// Name is what messages call the change, such as "kubectl apply", "helm" or "the undo".
	Name string `json:"name"`
	// Command is one word for the change: kubectl's verb, or the name of a program.
	// A finding about the change as a whole is filed under it. Nothing may branch on it.
	Command string `json:"command"`
	// Removal says why the change deletes or evicts objects.
	Removal Removal `json:"removal,omitempty"`
	// WaitsForDeletions is set if the change waits until what it deleted is gone, and fails if that takes too long.
	WaitsForDeletions bool `json:"waitsForDeletions,omitempty"`
	// Program is set if the change is the user's own program. A program may get over refused requests,
	// so only its exit status says whether it failed.
	Program bool `json:"program,omitempty"`
	// Undoes is set if the change takes back an earlier one.
	Undoes bool `json:"undoes,omitempty"`
	// FromGit is set if the change is made in Git, so that no tool which follows Git will take it back.
	FromGit bool `json:"fromGit,omitempty"`
	// InstalledBase is set if the twin's workloads were installed from Git for the change, and not copied from a
	// cluster.
	InstalledBase bool `json:"installedBase,omitempty"`
	// Follows has the custom resources whose controllers' work is a part of the change itself.
	Follows []kube.Ref `json:"follows,omitempty"`
	// AssumedGroups has the API groups that the twin was given because Git uses them, with nothing that acts on them.
	AssumedGroups []string `json:"assumedGroups,omitempty"`
	// InPods is set for the writes of the pods that a change set going. Those are no change of their own.
	InPods bool `json:"inPods,omitempty"`

	// PowersOff has the nodes that the change switches off and leaves off.
	PowersOff []string `json:"powersOff,omitempty"`
	// Reboots has the nodes that the change restarts after it has drained them.
	Reboots []string `json:"reboots,omitempty"`
	// Breaks has the nodes that the change breaks without switching them off.
	Breaks []string `json:"breaks,omitempty"`
}

// Removal is the reason for a change's deletions and evictions.
type Removal string

const (
	// RemovalAsMeans is for a change that deletes only on the way to something else, as `replace --force` does.
	RemovalAsMeans Removal = ""
	// RemovalAsked is for a change whose deletions are its purpose, unless it creates the same object too.
	RemovalAsked Removal = "asked"
	// RemovalByPrune is for a change that names what stays, and deletes the rest.
	RemovalByPrune Removal = "prune"
	// RemovalByDrain is for a change that empties nodes, and expects their pods to be replaced elsewhere.
	RemovalByDrain Removal = "drain"
)

// UndoIntent returns the intent of a change that takes back an earlier one.
func UndoIntent() Intent {
	return Intent{Name: "the undo", Command: "undo", Removal: RemovalAsked, Undoes: true}
}

// Drains reports whether the change is a drain of nodes.
func (i Intent) Drains() bool { return i.Removal == RemovalByDrain }

// Prunes reports whether the change deletes objects for not being named.
func (i Intent) Prunes() bool { return i.Removal == RemovalByPrune }
