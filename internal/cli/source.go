package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // the providers that kubectl has
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/cluster/live"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// source reads what --against names, or else the cluster of the kubeconfig's context.
func (f *rehearsalFlags) source(ctx context.Context, reading live.Options) (source.Source, error) {
	if f.set.Changed("against") {
		if f.against == "" { // an unset variable in a script must not mean production
			return source.Source{}, errors.New("--against is empty")
		}
		src, err := source.Open(ctx, f.against)
		if err != nil {
			return src, fmt.Errorf("--against: %w", err)
		}
		return src, nil
	}
	config, at, err := f.connect()
	if err != nil {
		return source.Source{}, fmt.Errorf("there is no cluster to copy: %w. Choose one with --context, or use the built-in cluster with --against lab", err)
	}
	place := textfmt.Place(at.Context, at.Server)
	fmt.Fprintln(f.streams.ErrOut, textfmt.Printable("Reading "+place))
	progress := newProgressLine(f.streams.ErrOut, true)
	defer progress.clear()
	reading.OnProgress = func(done, total int) { progress.write(fmt.Sprintf("read %d of %d kinds", done, total)) }
	reading.Namespaces = append(reading.Namespaces, *f.connection.Namespace, cmp.Or(at.Namespace, metav1.NamespaceDefault))
	copied, err := live.Read(ctx, config, reading)
	if err != nil {
		return source.Source{}, fmt.Errorf("%s cannot be read: %w\nWithout a cluster there is --against lab, or --against a snapshot", place, err)
	}
	copied.Context, copied.Server, copied.Namespace = at.Context, at.Server, at.Namespace
	return source.Source{Name: cmp.Or(at.Context, at.Server), Copy: copied}, nil
}

// connect resolves kubectl's connection flags. The snapshot has only where they lead.
func (f *rehearsalFlags) connect() (*rest.Config, snapshot.Snapshot, error) {
	var at snapshot.Snapshot
	loader := f.connection.ToRawKubeConfigLoader()
	raw, err := loader.RawConfig()
	if err != nil {
		return nil, at, err
	}
	at.Context = cmp.Or(*f.connection.Context, raw.CurrentContext)
	chosen := raw.Contexts[at.Context]
	if chosen == nil && at.Context != "" {
		return nil, at, fmt.Errorf("the kubeconfig has no context %q", at.Context)
	}
	config, err := loader.ClientConfig()
	if err != nil && !clientcmd.IsEmptyConfig(err) {
		return nil, at, err
	}
	// With nothing to go on kubectl tries localhost:8080, which nobody asked for.
	cluster := raw.Clusters[cmp.Or(*f.connection.ClusterName, ptr.Deref(chosen, clientcmdapi.Context{}).Cluster)]
	if err != nil || config.Host == clientcmd.ClusterDefaults.Server && *f.connection.APIServer == "" && (cluster == nil || cluster.Server == "") {
		return nil, at, errors.New("the kubeconfig has no current context with a server")
	}
	if chosen != nil {
		at.Namespace = chosen.Namespace
	} else if *f.connection.Namespace == "" {
		at.Namespace, _, _ = loader.Namespace() // in a pod, its own
	}
	at.Server = config.Host
	if server, err := url.Parse(config.Host); err == nil && server.User != nil {
		server.User = nil
		at.Server = server.String()
	}
	return config, at, nil
}
