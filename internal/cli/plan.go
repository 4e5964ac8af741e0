package cli

import (
	"cmp"
	"context"
	"errors"
	"maps"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/change/gitops/build"
	"github.com/kubedry/kubedry/internal/change/gitops/pullrequest"
	"github.com/kubedry/kubedry/internal/cluster/live"
	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/rehearse"
	"github.com/kubedry/kubedry/internal/rehearse/fix"
	"github.com/kubedry/kubedry/internal/twin"
)

func newPlanCommand(con *console) *cobra.Command {
	r := newRehearsal(con)
	var options pullrequest.Options
	c := &cobra.Command{
		Use:   "plan PATH...",
		Short: "Rehearse a pull request as Argo CD, Flux, Helm or kubectl would apply it",
		Long: `Render each path at a base revision and in the working tree, and rehearse the difference.
That includes removals. A path has manifests, a kustomization, a chart, or objects of Argo CD or Flux.

With --against lab the base is installed there first. The checkout is only read.`,
		Example: `  kubedry plan overlays/prod --against lab
  kubedry plan clusters/prod --base origin/main --against prod.snapshot
  kubedry plan charts/shop --values prod.yaml -n shop --context prod`,
		Args: func(_ *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				return errors.New("plan needs a path, as in: kubedry plan overlays/prod")
			}
			return nil
		},
		RunE: func(c *cobra.Command, paths []string) error {
			options.Paths = paths
			return rehearsePullRequest(c, r, options)
		},
	}
	addSection(c, ownSection, func(set *pflag.FlagSet) {
		set.StringVar(&options.Base, "base", "", "The revision or the directory to compare with; "+
			"BRANCH... is the merge base with that branch (default the merge base with the default branch)")
		set.StringArrayVarP(&options.ValuesFiles, "values", "f", nil, "A values file for a chart that a path names")
		set.StringArrayVar(&options.Set, "set", nil, "A value for a chart that a path names, as Helm takes it")
		set.StringVar(&options.Release, "release", "", "The release of a chart that a path names (default its name)")
		set.StringArrayVar(&options.RepositoryURLs, "repo-url", nil,
			"An address by which Argo CD or Flux knows this repository, if no remote has it")
		set.StringVar(&options.Destination, "destination", "",
			"The cluster to rehearse for, by its name or server, if the apps go to several")
	})
	r.addRepeatableTo(c)
	r.addFixFlagTo(c)
	return c
}

func rehearsePullRequest(c *cobra.Command, r *rehearsal, options pullrequest.Options) error {
	if err := r.parse(c); err != nil {
		return err
	}
	if c.Flags().Changed("base") && options.Base == "" { // an unset variable in a script must not pick a base
		return errors.New("--base is empty")
	}
	if r.source.against != "" && *r.source.connection.Impersonate != "" {
		return errors.New("with --against, --as has no cluster to read. A plan is applied as its tools would apply it")
	}
	ctx := c.Context()
	options.Offline = r.twin.isOffline()
	request, err := pullrequest.Open(ctx, options)
	if err != nil {
		return err
	}
	defer request.Close()
	merge, twinOptions, err := renderForSource(ctx, r, request)
	if err != nil {
		return err
	}
	if merge.IsEmpty() {
		r.con.say("The paths render as they do in the base")
	}
	withBase := twinOptions.Source.Copy == nil
	if withBase && !merge.IsEmpty() {
		twinOptions.Source.Workers = pullrequest.FitBuiltInCluster(merge)
	}
	return r.runWithFiles(ctx, twinOptions, rehearse.ChangeSpec{Merge: merge.ForTwin(withBase)}, changeFiles{
		locate:   request.Locate,
		editable: func() fix.Files { return filesOfPullRequest(ctx, request, withBase) },
	})
}

// filesOfPullRequest returns the files in which the objects of the working tree are written.
func filesOfPullRequest(ctx context.Context, request *pullrequest.PullRequest, withBase bool) fix.Files {
	documents := map[kube.Ref][]fix.Document{}
	for _, written := range request.Editable(ctx) {
		built := manifest.File{Name: written.Dir, Objects: written.Objects}
		maps.Copy(documents, fix.DocumentsOf([]manifest.File{built}, written.Files, metav1.NamespaceDefault))
	}
	rebuild := func(ctx context.Context, replaced map[string][]byte) (rehearse.ChangeSpec, error) {
		merge, err := request.RenderEdited(ctx, replaced)
		if err != nil {
			return rehearse.ChangeSpec{}, err
		}
		return rehearse.ChangeSpec{Merge: merge.ForTwin(withBase)}, nil
	}
	return fix.Files{Documents: documents, Rebuild: rebuild}
}

// renderForSource reads the source, and renders a pull request for it.
//
// It renders once before that, which finds a mistake early and shows which namespaces to read. It renders again only
// if the source could make a difference.
func renderForSource(
	ctx context.Context, r *rehearsal, request *pullrequest.PullRequest,
) (*gitops.Merge, twin.Options, error) {
	render := func(src source.Source) (*gitops.Merge, error) {
		namespace := cmp.Or(r.source.namespace(), src.Namespace(), metav1.NamespaceDefault)
		return interruptible(ctx, func() (*gitops.Merge, error) {
			return request.Render(ctx, build.ClusterOf(src, r.twin.version), namespace)
		})
	}
	merge, err := render(source.Source{})
	if ctx.Err() != nil || err != nil && (!request.UsedCluster() || r.source.against == source.LabName) {
		return nil, twin.Options{}, err
	}
	reading := live.Options{Kubelets: true, HelmReleases: true}
	if merge != nil {
		reading.Namespaces = merge.Namespaces()
	}
	options, err := r.twinOptions(ctx, reading)
	if err != nil {
		return nil, options, err
	}
	if src := options.Source; r.source.against != source.LabName && (request.UsedCluster() || src.Namespace() != "") {
		merge, err = render(src)
	}
	return merge, options, err
}
