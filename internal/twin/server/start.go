package server

import (
	"cmp"
	"context"
	"time"

	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"

	"github.com/kubedry/kubedry/internal/cluster/infer"
	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/kube/release"
	"github.com/kubedry/kubedry/internal/twin"
	"github.com/kubedry/kubedry/internal/twin/internal/behaviour"
	"github.com/kubedry/kubedry/internal/twin/internal/controlplane"
	"github.com/kubedry/kubedry/internal/twin/internal/injection"
	"github.com/kubedry/kubedry/internal/twin/internal/standin"
)

// startCluster puts a twin together, and returns when its nodes take pods.
//
// The controllers start last. They would otherwise act on nodes, aggregated APIs and webhooks that do not answer yet.
func startCluster(ctx context.Context, config twin.Config, dir string, p *process) (*cluster, error) {
	config.Version = cmp.Or(config.Version, release.Embedded)
	c := &cluster{config: config, dir: dir, process: p, Programs: newPrograms(p, config)}
	c.SetPhase("starting the twin")
	c.behaviour = behaviour.NewModel(config.Assumptions, &c.assumed)

	// These two need the copy's lists, which readCopy drops.
	copiedBytes := sizeOfCopy(config.Source)
	placeholders := placeholdersOf(config.Source)
	copied, err := c.readCopy()
	if err != nil {
		return nil, err
	}
	c.setLimits(copied.Objects, copiedBytes)

	loaded := time.Now()
	// This needs the pods' managed fields, which the API server's start drops.
	injections := injection.Learn(copied.Objects, config.Version)
	if err := c.startAPIServer(ctx, copied, placeholders, injections.Platform); err != nil {
		return nil, err
	}
	dropKind(copied, "Pod")

	c.operators = c.newOperatorHost(copied.Objects)
	if err := c.startNodes(ctx, copied.Objects); err != nil {
		return nil, err
	}
	dropKind(copied, "PodMetrics")

	loadedCopy := standin.Source{Objects: copied.Objects, Loaded: loaded, Revision: c.plane.CopyRevision()}
	loadedCopy.Injections = *injections
	loadedCopy.Answers = config.WebhookAnswers
	if err := c.startStandIns(ctx, loadedCopy); err != nil {
		return nil, err
	}
	if c.isCopy() {
		c.awaitAggregatedAPIs(ctx)
	}
	if err := c.operators.Begin(ctx); err != nil {
		return nil, err
	}

	if err := c.plane.StartControllers(ctx, c.followAPIServer); err != nil {
		return nil, err
	}
	if c.isCopy() {
		return c, nil
	}
	return c, c.buildBuiltinCluster(ctx)
}

// startAPIServer starts etcd with the copy in it, and the API server. It then makes the cluster's client and informers.
func (c *cluster) startAPIServer(
	ctx context.Context, copied *infer.Result, placeholders *credential.Placeholders, platform injection.Platform,
) error {
	plane, err := controlplane.Start(ctx, controlplane.Options{
		Dir:               c.dir,
		Egress:            &c.gateway,
		Unseen:            &c.gateway,
		AdmissionPlugins:  platform.AdmissionPlugins,
		SchedulerProfiles: platform.SchedulerProfiles,
		Version:           c.config.Version,
		Copy:              copied.Objects,
		Orphans:           copied.Orphans(),
		LeftOut:           c.leftOut,
		Needs:             &c.needs,
		Placeholders:      placeholders,
		AdminToken:        c.process.adminToken,
		DrillToken:        c.process.drillToken,
		Lab:               c.config.Lab,
		AuditLog:          c.config.AuditLog,
		TrimManagedFields: !c.config.Lab && !c.config.Saved,
		SkipRoutineEvents: !c.showsEvents(),
		Limits:            c.admissionLimits(),
		Assumed:           &c.assumed,
	})
	if err != nil {
		return err
	}
	c.plane = plane
	c.client = kubernetes.NewForConfigOrDie(c.Config())
	c.informers = informers.NewSharedInformerFactory(plane.InformerClient(c.Config()), 0)
	return c.plane.SharePods(c.informers)
}
