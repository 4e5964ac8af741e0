package pullrequest

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/change/gitops/build"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// comparison makes a merge of two revisions, with a blind spot for each difference that cannot be rehearsed.
type comparison struct {
	*PullRequest
	merge         *gitops.Merge
	before, after *build.Revision
	// unused has the changed files that neither revision reads.
	unused []string
}

func (p *PullRequest) compare(before, after *build.Revision) (*gitops.Merge, error) {
	if err := p.mistakesIn(before, after); err != nil {
		return nil, err
	}
	merge := &gitops.Merge{Command: p.command(), Base: before.Apps, Head: after.Apps}
	merge.Assumptions = slices.Clone(after.Assumptions)
	c := &comparison{PullRequest: p, merge: merge, before: before, after: after}
	if err := c.chooseDestination(); err != nil {
		return nil, err
	}
	c.compareFiles()
	for _, app := range after.Apps {
		c.compareApp(before.Apps.Find(app.Ref), app)
	}
	for _, old := range before.Apps {
		if after.Apps.Find(old.Ref) == nil {
			c.compareApp(old, nil)
		}
	}
	return merge, nil
}

// mistakesIn returns the errors of the working tree. An app that fails in the same way in the base is none of them:
// the pull request has not broken that, and the cause may well be something that kubedry lacks.
func (p *PullRequest) mistakesIn(before, after *build.Revision) error {
	mistakes := []error{after.Conflict}
	for _, app := range after.Apps {
		err, old := after.Failures[app.Ref], before.Apps.Find(app.Ref)
		isOld := app.Definition != nil && old != nil && old.Unrendered == app.Unrendered
		if err == nil || gitops.IsUnavailable(err) || isOld {
			continue
		}
		message := p.head.WithoutRoot(err.Error())
		if !app.Ref.Is(gitops.KindPath) {
			message = fmt.Sprintf("%s: %s", app.Ref, message)
		}
		mistakes = append(mistakes, errors.New(message))
	}
	if err := errors.Join(mistakes...); err != nil {
		return fmt.Errorf("%w\nNothing was rehearsed. Correct that in the working tree, and plan again", err)
	}
	return nil
}

// deploys reports whether an app has, or may have, other objects than those that tell the tools what to do.
func deploys(app *gitops.App) bool {
	isWork := func(object *unstructured.Unstructured) bool {
		ref := kube.RefOf(object)
		return !gitops.IsFollowed(ref) && ref.Group != gitops.KindApplication.Group
	}
	return slices.ContainsFunc(app.Objects, isWork) || app.Unrendered != "" && !app.Ref.Is(gitops.KindApplicationSet)
}

// chooseDestination picks the cluster that the source stands for: the one that was named, or the only one, or else the
// one in which the tools run.
func (c *comparison) chooseDestination() error {
	clusters := sets.New[string]()
	for _, app := range kube.Filter(slices.Concat(c.merge.Base, c.merge.Head), deploys) {
		clusters.Insert(app.Destination)
	}
	if named := c.options.Destination; named != "" {
		if c.merge.Destination = gitops.ClusterNamed(named); !clusters.Has(c.merge.Destination) {
			return fmt.Errorf("--destination: nothing goes to %s. The clusters are %s",
				named, strings.Join(textfmt.Each(sets.List(clusters), clusterName), ", "))
		}
	} else if len(clusters) == 1 && !clusters.Has("") {
		c.merge.Destination = sets.List(clusters)[0]
		c.assume("All apps go to this cluster, and the source is taken to be it", c.merge.Destination)
	}
	return nil
}

func clusterName(destination string) string {
	if destination == "" {
		return gitops.InCluster
	}
	return destination
}

func (c *comparison) assume(summary, subject string) {
	c.merge.Assumptions = gitops.Assume(c.merge.Assumptions, summary, subject)
}

func (c *comparison) cannotTell(app kube.Ref, summary, cause string) {
	spot := report.BlindSpot{Object: app, Summary: summary, Cause: cause, Decisive: true}
	c.merge.BlindSpots = append(c.merge.BlindSpots, spot)
}

// compareApp says what cannot be rehearsed of one app. old is nil if the app is new, and now if it is removed.
func (c *comparison) compareApp(old, now *gitops.App) {
	app, failure := now, error(nil)
	if app == nil {
		app = old
	} else {
		failure = c.after.Failures[app.Ref]
	}
	unavailable, _ := errors.AsType[*gitops.UnavailableError](failure)
	isAltered := c.merge.Alters(app.Ref)
	isHere := app.Destination == c.merge.Destination || !deploys(app)
	switch {
	case !isHere && isAltered && c.options.Destination != "":
		c.assume("These go to other clusters than --destination, and were not rehearsed", app.Ref.String())
	case !isHere && isAltered:
		c.cannotTell(app.Ref, fmt.Sprintf("It goes to the cluster %[1]s. Rehearse that with --destination %[1]s, and "+
			"with a source that is that cluster.", clusterName(app.Destination)), "")
	case !isHere:
	case isAltered && app.Unrendered != "":
		c.cannotTell(app.Ref, "It changes, and cannot be rendered.", app.Unrendered)
	case isAltered && old != nil && old.Unrendered != "":
		c.cannotTell(app.Ref, "Its base revision cannot be rendered, so what it loses is not known.", old.Unrendered)
	case unavailable != nil && unavailable.MayReadAnyFile && len(c.unused) > 0:
		files := textfmt.Some(textfmt.Each(c.unused, c.shown), 3)
		c.cannotTell(app.Ref, "It cannot be rendered, and may use files that change: "+files+".", app.Unrendered)
	case app.Unrendered != "":
		c.merge.BlindSpots = append(c.merge.BlindSpots, report.BlindSpot{
			Object: app.Ref, Summary: "It cannot be rendered, and is taken not to change.", Cause: app.Unrendered,
		})
	case now != nil:
		c.compareRendered(old, now)
	}
}

func (c *comparison) compareRendered(old, now *gitops.App) {
	bothHaveSome := old != nil && old.EncryptedInputs != "" && now.EncryptedInputs != ""
	if bothHaveSome && old.EncryptedInputs != now.EncryptedInputs {
		c.cannotTell(now.Ref, "It is made from encrypted values that change, and the twin has only placeholders.", "")
	}
	if old != nil && old.IgnoreRules != now.IgnoreRules {
		c.cannotTell(now.Ref, "The ignore rules of its source change, and kubedry does not apply those.", "")
	}
	if now.Doubt != "" && (old == nil || old.Doubt != now.Doubt) {
		c.cannotTell(now.Ref, "It uses a variable that is not set.", now.Doubt)
	}
	if c.merge.Alters(now.Ref) {
		for _, summary := range now.Assumed {
			c.assume(summary, now.Ref.String())
		}
	}
}

// compareFiles notes the changed files that leave no trace in the objects: encrypted ones, and those that nothing uses.
func (c *comparison) compareFiles() {
	used, usedDirs := sets.New[string](), sets.New[string]()
	for _, app := range slices.Concat(c.merge.Base, c.merge.Head) {
		used.Insert(app.Files...)
	}
	for name := range used {
		usedDirs.Insert(filepath.Dir(name))
	}
	for _, file := range c.changedFiles() {
		switch {
		case used.Has(file.name) && file.isEncrypted():
			c.assume("These files are encrypted. Their Secrets get their keys, with placeholders for values",
				c.shown(file.name))
		case !used.Has(file.name):
			c.unused = append(c.unused, file.name)
			if usedDirs.Has(filepath.Dir(file.name)) && file.after != nil {
				c.assume("These files change, and are taken not to matter, since nothing uses them", c.shown(file.name))
			}
		}
	}
}
