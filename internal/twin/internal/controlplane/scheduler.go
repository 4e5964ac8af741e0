package controlplane

import (
	"context"
	"runtime"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/events"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"
	"k8s.io/kubernetes/pkg/scheduler/profile"
)

func (c *ControlPlane) startScheduler(ctx, _ context.Context) error {
	defaults, err := latest.Default()
	if err != nil {
		return err
	}
	config := c.Config(user.KubeScheduler, "kube-scheduler/"+c.version)
	config.QPS, config.Burst = defaults.ClientConnection.QPS, int(defaults.ClientConnection.Burst)
	client := kubernetes.NewForConfigOrDie(config)
	informers := scheduler.NewInformerFactory(client, 0, nil)
	if err := c.SharePods(informers); err != nil {
		return err
	}
	dynamicInformers := dynamicinformer.NewDynamicSharedInformerFactory(dynamic.NewForConfigOrDie(config), 0)
	// As upstream, events have a rate limit of their own.
	sink := &events.EventSinkImpl{Interface: kubernetes.NewForConfigOrDie(config).EventsV1()}
	broadcaster := events.NewBroadcaster(backgroundSeries{sink})

	s, err := scheduler.New(withoutRecorders{ctx}, client, informers, dynamicInformers, profile.NewRecorderFactory(broadcaster),
		scheduler.WithKubeConfig(config), scheduler.WithProfiles(defaults.Profiles...))
	if err != nil {
		return err
	}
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
	go s.Run(ctx)
	return nil
}

// withoutRecorders has ended already for the two functions that start the scheduler's metric recorders, and use
// it for nothing else. Each recorder polls its buffer 2,000 times a second, and there is no option against that.
type withoutRecorders struct{ context.Context }

func (c withoutRecorders) Done() <-chan struct{} {
	caller, _, _, _ := runtime.Caller(1)
	switch runtime.FuncForPC(caller).Name() {
	case "k8s.io/kubernetes/pkg/scheduler.New", "k8s.io/kubernetes/pkg/scheduler/framework/runtime.NewFramework":
		ended := make(chan struct{})
		close(ended)
		return ended
	}
	return c.Context.Done()
}
