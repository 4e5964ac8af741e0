package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/cluster/live"
	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// sourceFlags says which cluster a command reads: what --against names, or else the kubeconfig's cluster.
type sourceFlags struct {
	connection *connectionFlags
	against    string
	// readOnly is set by a command that only reads the source's objects, and starts no twin.
	readOnly bool
}

func newSourceFlags() *sourceFlags { return &sourceFlags{connection: newConnectionFlags()} }

func (f *sourceFlags) addTo(c *cobra.Command) {
	f.addConnectionTo(c)
	addSection(c, connectionSection, func(set *pflag.FlagSet) {
		set.StringVar(&f.against, "against", "",
			"Use this in place of the kubeconfig's cluster: a snapshot, a dump, lab (the built-in cluster), "+
				"or manifests or a kustomization to apply to the built-in cluster")
	})
}

// addConnectionTo leaves out --against, for a command that reads only a real cluster.
func (f *sourceFlags) addConnectionTo(c *cobra.Command) {
	f.connection.addTo(c)
	completeFlag(c, "namespace", f.completeNames("namespaces"))
}

func (f *sourceFlags) parse(c *cobra.Command) error {
	// An unset variable in a script must not mean production.
	if c.Flags().Changed("against") && f.against == "" {
		return errors.New("--against is empty")
	}
	return nil
}

// namespace returns the value of --namespace.
func (f *sourceFlags) namespace() string { return *f.connection.Namespace }

// read returns the source. options apply only to a real cluster.
func (f *sourceFlags) read(ctx context.Context, con *console, options live.Options) (source.Source, error) {
	return interruptible(ctx, func() (source.Source, error) {
		if f.against == "" {
			return f.copyRealCluster(ctx, con, options)
		}
		open := source.Open
		if f.readOnly {
			open = source.OpenReadOnly
		}
		src, err := open(ctx, f.against)
		if err != nil {
			return src, fmt.Errorf("--against: %w", err)
		}
		return src, chargeDrillForFile(con, src)
	})
}

func (f *sourceFlags) copyRealCluster(ctx context.Context, con *console, options live.Options) (source.Source, error) {
	cluster, err := f.connection.resolve()
	if err != nil {
		const advice = "Choose one with --context, or use the built-in cluster with --against lab"
		return source.Source{}, fmt.Errorf("there is no cluster to copy: %w. %s", err, advice)
	}
	if err := chargeDrill(con, cluster.config); err != nil {
		return source.Source{}, err
	}
	con.say("Reading " + cluster.String())
	progress := con.progressLine()
	defer progress.clear()
	options.OnProgress = func(read live.Progress) { progress.write(textfmt.Printable(read.String())) }
	options.Namespaces = append(options.Namespaces, f.namespace(), cmp.Or(cluster.namespace, metav1.NamespaceDefault))
	copied, err := live.Read(ctx, cluster.config, options)
	if err != nil {
		const advice = "Without a cluster there is --against lab, or --against a snapshot"
		return source.Source{}, fmt.Errorf("%s cannot be read: %w\n%s", cluster, err, advice)
	}
	copied.Context = cluster.context
	copied.Server = cluster.server
	copied.Namespace = cluster.namespace
	return source.Source{Name: cmp.Or(cluster.context, cluster.server), Copy: copied}, nil
}
