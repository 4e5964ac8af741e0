package kubectl

import "github.com/kubedry/kubedry/internal/change"

// WritesManifests reports whether the line gives objects the content of its files, and does not only name them so.
func (l Line) WritesManifests() bool {
	return len(l.Path) == 1 && (l.verb() == "apply" || l.verb() == "create" || l.verb() == "replace")
}

// Intent returns what the line asks for. This is the one place where kubectl's verbs get their meaning.
func (l Line) Intent() change.Intent {
	intent := change.Intent{Name: "kubectl " + l.verb(), Command: l.verb()}
	switch {
	case l.verb() == "delete":
		intent.Removal = change.RemovalAsked
		intent.WaitsForDeletions = true
	case l.verb() == "drain":
		intent.Removal = change.RemovalByDrain
	case l.isSet("prune"):
		intent.Removal = change.RemovalByPrune
	}
	return intent
}
