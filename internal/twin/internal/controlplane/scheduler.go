package controlplane

import (
	"context"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/events"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"
	"k8s.io/kubernetes/pkg/scheduler/profile"

	"github.com/kubedry/kubedry/internal/twin/internal/controlplane/placement"
)

// startScheduler takes the steps of Setup and Run in k8s.io/kubernetes/cmd/kube-scheduler/app/server.go,
// without their server and their leader election. The scheduler runs until ctx ends.
func (c *ControlPlane) startScheduler(ctx context.Context) error {
	defaults, err := latest.Default()
	if err != nil {
		return err
	}
	for _, name := range c.schedulerProfiles {
		alias := defaults.Profiles[0].DeepCopy()
		alias.SchedulerName = name
		defaults.Profiles = append(defaults.Profiles, *alias)
	}
	config := c.Config(user.KubeScheduler, "kube-scheduler/"+c.version)
	config.QPS = defaults.ClientConnection.QPS
	config.Burst = int(defaults.ClientConnection.Burst)
	client := c.InformerClient(config)
	informers := scheduler.NewInformerFactory(client, 0, nil)
	if err := c.SharePods(informers); err != nil {
		return err
	}
	dynamicInformers := dynamicinformer.NewDynamicSharedInformerFactory(dynamic.NewForConfigOrDie(config), 0)
	// As upstream, events have a client of their own, and so a rate limit of their own.
	sink := &events.EventSinkImpl{Interface: kubernetes.NewForConfigOrDie(config).EventsV1()}
	broadcaster := events.NewBroadcaster(backgroundSeriesSink{sink})

	// New starts the two recorders of k8s.io/kubernetes/pkg/scheduler/metrics/metric_recorder.go, each of which
	// polls its buffers 2,000 times a second. No option turns them off, but they stop with the context that New is
	// given. Scheduling does not need that context once the handlers have synced, so it ends with this function.
	setup, endSetup := context.WithCancel(ctx)
	defer endSetup()
	s, err := scheduler.New(setup, client, informers, dynamicInformers, profile.NewRecorderFactory(broadcaster),
		scheduler.WithKubeConfig(config), scheduler.WithProfiles(defaults.Profiles...))
	if err != nil {
		return err
	}
	s.StopEverything = ctx.Done()

	if err := broadcaster.StartRecordingToSinkWithContext(ctx); err != nil {
		return err
	}
	informers.Start(ctx.Done())
	dynamicInformers.Start(ctx.Done())
	informers.WaitForCacheSync(ctx.Done())
	dynamicInformers.WaitForCacheSync(ctx.Done())
	if err := s.WaitForHandlersSync(ctx); err != nil {
		return err
	}
	if c.leftOut != nil {
		if err := placement.Install(ctx, s, informers, c.leftOut, c.needs); err != nil {
			return err
		}
	}
	go s.Run(ctx)
	return nil
}
