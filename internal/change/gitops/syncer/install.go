package syncer

import (
	"context"

	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// This file gives the built-in cluster the base revision.

// splitBase separates the apps of the base that the twin is taken to have from those that it must be given.
// Manifests that were applied to the built-in cluster may be an app already.
func (c *merge) splitBase(ctx context.Context) (present, absent gitops.Apps) {
	for _, app := range c.Base {
		_, own := splitDefinitions(app.Objects)
		hasManifests := len(c.twin.Source().Manifests) > 0
		if !c.isBuiltIn() || hasManifests && c.isPlayed(app) && c.api.hasAny(ctx, own) {
			present = append(present, app)
		} else {
			absent = append(absent, app)
		}
	}
	return present, absent
}

// install syncs apps of the base as if they were new. What fails is noted, and is no reason to stop.
func (c *merge) install(ctx context.Context, apps gitops.Apps, setUp SetUp) error {
	base := &merge{
		Merge: &gitops.Merge{Head: apps, Destination: c.Destination},
		twin:  c.twin, api: c.api, stores: c.stores, isInstall: true,
	}
	if err := setUp(ctx, base); err != nil {
		return err
	}
	base.started.turns.update(func() { c.notReadyInBase = base.started.passedOver })
	c.installedBase = len(kube.Filter(c.objectsOf(apps), isOfTool)) < len(c.objectsOf(apps))
	c.failedInBase = map[kube.Ref]string{}
	mask := base.started.recorder.MessageMasker()
	for _, failed := range base.started.failures() {
		c.failedInBase[failed.App] = failed.Message
		c.note(report.BlindSpot{
			Object:  failed.App,
			Summary: "Its base revision does not install in the built-in cluster, so the twin may lack its objects.",
			Cause:   mask(failed.Message),
		})
	}
	if err := c.assumeSecrets(ctx); err != nil {
		return err
	}
	return setUp(ctx, nil)
}
