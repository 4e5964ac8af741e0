package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubectl/pkg/util/completion"

	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/kube/release"
	"github.com/kubedry/kubedry/internal/lab"
	"github.com/kubedry/kubedry/internal/render"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/ship/history"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// completionPatience is how long a key press may wait for a cluster or a lab.
const completionPatience = 5 * time.Second

// words completes from a list, which is made only then.
func words(list func(c *cobra.Command, args []string) []string) cobra.CompletionFunc {
	return func(c *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		return slices.DeleteFunc(list(c, args), func(word string) bool {
			return !strings.HasPrefix(word, typed) || textfmt.OneLine(word) != word
		}), cobra.ShellCompDirectiveNoFileComp
	}
}

func oneOf[T ~string](all ...T) cobra.CompletionFunc {
	return words(func(*cobra.Command, []string) []string {
		return textfmt.Each(all, func(word T) string { return string(word) })
	})
}

// inTurn completes each argument in its own way, and none after those.
func inTurn(each ...cobra.CompletionFunc) cobra.CompletionFunc {
	return func(c *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= len(each) {
			return cobra.NoFileCompletions(c, args, typed)
		}
		return each[len(args)](c, args, typed)
	}
}

// completeFlags must be given the root.
func (f *rehearsalFlags) completeFlags(root *cobra.Command) {
	for name, complete := range map[string]cobra.CompletionFunc{
		"report": oneOf(render.Formats...), "fail-on": oneOf(report.Error, report.Warning), "allow": oneOf(report.Codes...),
		"namespace": words(func(c *cobra.Command, _ []string) []string { return f.names(c.Context(), "namespaces") }),
		"context": words(func(*cobra.Command, []string) []string {
			raw, _ := f.connection.ToRawKubeConfigLoader().RawConfig() // one that cannot be read has none
			return slices.Sorted(maps.Keys(raw.Contexts))
		}),
	} {
		cobra.CheckErr(root.RegisterFlagCompletionFunc(name, complete))
	}
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	for _, c := range root.Commands() {
		switch c.Name() {
		case "help":
			c.Example = "  kubedry help lab up"
		case "completion":
			c.Example = "  source <(kubedry completion bash)"
			for _, shell := range c.Commands() {
				shell.Example = "  kubedry completion " + shell.Name()
			}
		}
	}
}

// factory reads the kubeconfig's cluster for kubectl's own completions.
func (f *rehearsalFlags) factory() cmdutil.Factory {
	*f.connection.Timeout = completionPatience.String()
	return cmdutil.NewFactory(f.connection)
}

// names returns those of a resource's objects in the source.
func (f *rehearsalFlags) names(ctx context.Context, resource string) []string {
	if f.against == "" {
		return completion.CompGetResource(f.factory(), resource, "")
	}
	return f.offered(ctx).names(resource)
}

// offer is the objects of a source that can be named without choosing another namespace.
type offer []snapshot.Object

func (f *rehearsalFlags) offered(ctx context.Context) (all offer) {
	src, err := source.Open(ctx, f.against)
	if err != nil {
		return nil
	}
	namespace := cmp.Or(*f.connection.Namespace, src.Namespace(), metav1.NamespaceDefault)
	objects, _ := src.Objects(release.Embedded) // a source that is damaged offers nothing
	return slices.DeleteFunc(objects, func(o snapshot.Object) bool {
		return o.Type.IsMetrics() || o.Value.GetNamespace() != "" && o.Value.GetNamespace() != namespace
	})
}

func (all offer) names(resource string) (names []string) {
	for _, o := range all {
		if o.Type.IsCalled(resource) {
			names = append(names, o.Value.GetName())
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// objects completes TYPE NAME and TYPE/NAME, from the source or else as kubectl does.
func (f *rehearsalFlags) objects(c *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if f.against == "" {
		return completion.ResourceTypeAndNameCompletionFunc(f.factory())(c, args, typed)
	}
	all := f.offered(c.Context())
	return words(func(*cobra.Command, []string) []string {
		if resource, _, slashed := strings.Cut(typed, "/"); slashed {
			return textfmt.Each(all.names(resource), func(name string) string { return resource + "/" + name })
		}
		if len(args) > 0 {
			return all.names(args[0])
		}
		return slices.Compact(slices.Sorted(slices.Values(textfmt.Each(all, func(o snapshot.Object) string { return o.Type.Resource }))))
	})(c, args, typed)
}

// completeKubectl has a kubectl command, and those below it, complete from the source.
func (f *rehearsalFlags) completeKubectl(c *cobra.Command) {
	for _, sub := range c.Commands() {
		f.completeKubectl(sub)
	}
	switch {
	case slices.Contains([]string{"drain", "cordon", "uncordon"}, c.Name()):
		c.ValidArgsFunction = words(func(c *cobra.Command, _ []string) []string { return f.names(c.Context(), "nodes") })
	case c.ValidArgsFunction != nil: // kubectl's own would ask the current context, whatever the flags say
		c.ValidArgsFunction = f.objects
	}
}

func (f *catalogueFlags) names(c *cobra.Command, _ []string) []string {
	catalogue, _ := f.load(c.Context()) // a file that is wrong is told of when the command runs
	return textfmt.Each(catalogue, func(f fault.Fault) string { return f.Name })
}

// faultTargets completes the target of the fault that is the first argument.
func (f *rehearsalFlags) faultTargets(faults *catalogueFlags) cobra.CompletionFunc {
	return words(func(c *cobra.Command, args []string) (names []string) {
		catalogue, _ := faults.load(c.Context())
		named, _ := catalogue.Named(args[0]) // an unknown one has no target
		if target := named.Target(); target.By == "" {
			for _, resource := range target.Resources {
				names = append(names, f.names(c.Context(), resource)...)
			}
		}
		return names
	})
}

var (
	labNames = words(func(*cobra.Command, []string) []string {
		return textfmt.Each(lab.All(home()), func(l lab.Lab) string { return l.Name })
	})
	changeIDs = words(func(*cobra.Command, []string) []string {
		all, _ := history.At(home()).All() // those that can be read will do
		return textfmt.Each(all, func(s report.Shipment) string { return s.ID })
	})
)

// nodes completes those of the lab that a command means.
func (f *labFlags) nodes() cobra.CompletionFunc {
	return words(func(c *cobra.Command, _ []string) []string {
		l, err := f.choose(nil)
		if err != nil || l.Check() != nil {
			return nil
		}
		*f.connection.KubeConfig, *f.connection.Context, f.against = l.Kubeconfig(), l.Context(), ""
		return f.names(c.Context(), "nodes")
	})
}
