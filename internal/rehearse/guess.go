package rehearse

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/rehearse/slice"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// guess returns what a change is expected to reach, by its description alone.
func (s ChangeSpec) guess() slice.Guess {
	switch {
	case s.Kubectl != nil:
		return guessOfKubectl(*s.Kubectl)
	case s.Program != nil && s.Program.Repeatable:
		return slice.Guess{Namespaces: s.Program.Namespaces}
	case s.Program != nil:
		return slice.Guess{Whole: "the program can be run only once"}
	case s.Plan != nil:
		return guessOfPlan(*s.Plan)
	case s.Fault != nil:
		return guessOfFault(*s.Fault)
	case s.Upgrade != nil:
		return slice.Guess{Nodes: slices.Concat(s.Upgrade.Batches...)}
	case s.Merge != nil:
		return guessOfMerge(s.Merge)
	}
	var all slice.Guess
	for _, part := range s.Sequence {
		all = all.With(part.guess())
	}
	return all
}

func guessOfKubectl(inv kubectl.Invocation) slice.Guess {
	own := cmp.Or(inv.Namespace, inv.DefaultNamespace, metav1.NamespaceDefault)
	var guess slice.Guess
	for _, namespace := range inv.Namespaces {
		guess.Namespaces = append(guess.Namespaces, cmp.Or(namespace, own))
	}
	for _, file := range inv.Manifests {
		guess.Names = append(guess.Names, textfmt.Each(file.Objects, (*unstructured.Unstructured).GetName)...)
	}
	if len(inv.Args) == 0 {
		guess.Namespaces = append(guess.Namespaces, inv.Namespace)
		return guess
	}
	names := textfmt.Each(inv.Args, withoutType)
	typeName, _, _ := strings.Cut(inv.Args[0], "/")
	switch {
	case slices.Contains([]string{"drain", "cordon", "uncordon"}, inv.Path[0]),
		slices.Contains([]string{"node", "nodes", "no"}, typeName):
		guess.Nodes = names
	case slices.Contains([]string{"namespace", "namespaces", "ns"}, typeName):
		guess.Namespaces = names
	default:
		guess.Namespaces, guess.Names = append(guess.Namespaces, own), append(guess.Names, names...)
	}
	return guess
}

// withoutType returns the NAME of TYPE/NAME, and any other word as it is.
func withoutType(word string) string { return word[strings.Index(word, "/")+1:] }

func guessOfPlan(p plan.Plan) slice.Guess {
	guess := slice.Guess{Namespaces: p.Namespaces()}
	for _, step := range p.Steps {
		guess.Names = append(guess.Names, step.Object.Name)
		if step.Is(kube.KindNode) {
			guess.Nodes = append(guess.Nodes, step.Object.Name)
		}
	}
	if p.Drain != nil {
		guess.Nodes = append(guess.Nodes, p.Drain.Drain().Nodes...)
	}
	return guess
}

// guessOfFault has to be right, since no record shows how a fault has found its objects. So a slice is only for a
// fault with one role, whose one object the user has named.
func guessOfFault(w fault.WhatIf) slice.Guess {
	target := w.Fault.Target()
	if len(w.Fault.Find) > 1 || target.All || target.By != "" || w.Selection.Target == "" {
		return slice.Guess{Whole: "the fault looks for its objects in the whole cluster"}
	}
	name := withoutType(w.Selection.Target)
	return slice.Guess{Targets: []slice.Target{{Namespace: w.Selection.Namespace, Name: name}}}
}

// guessOfMerge has all that the tools look at for the altered apps, since no record shows that either.
func guessOfMerge(m *gitops.Merge) slice.Guess {
	var guess slice.Guess
	for _, app := range slices.Concat(m.Base, m.Head) {
		if !m.Alters(app.Ref) {
			continue
		}
		guess.ReadNamespaces = append(guess.ReadNamespaces, metav1.NamespaceDefault)
		if app.Definition != nil {
			guess.Objects = append(guess.Objects, app.Ref)
			guess.ReadNamespaces = append(guess.ReadNamespaces, slice.StringsIn(app.Definition, "namespace")...)
			guess.Names = append(guess.Names, slice.StringsIn(app.Definition, "name")...)
		}
		if app.Release != nil {
			guess.Namespaces = append(guess.Namespaces, app.Release.Namespace)
		}
		for _, object := range app.Objects {
			guess.Names = append(guess.Names, object.GetName())
			switch ref := kube.RefOf(object); {
			case gitops.DefinesApp(ref):
				guess.Objects = append(guess.Objects, ref)
			case ref.Is(kube.KindNamespace):
				guess.Namespaces = append(guess.Namespaces, ref.Name)
			default:
				guess.Namespaces = append(guess.Namespaces, ref.Namespace)
			}
		}
	}
	return guess
}
