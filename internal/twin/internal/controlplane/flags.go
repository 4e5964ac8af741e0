package controlplane

import (
	"strings"
	"sync"
	"time"

	"github.com/spf13/pflag"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/cli/globalflag"
	"k8s.io/component-base/logs"
	"k8s.io/component-base/version/verflag"
	apiserveroptions "k8s.io/kubernetes/cmd/kube-apiserver/app/options"
	"k8s.io/kubernetes/cmd/kube-controller-manager/app"
	"k8s.io/kubernetes/cmd/kube-controller-manager/app/options"
	scheduleroptions "k8s.io/kubernetes/cmd/kube-scheduler/app/options"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/internal/component"
)

// knownFlags has the flags that each component's command defines.
var knownFlags = sync.OnceValue(func() map[string]*pflag.FlagSet {
	manager, _ := options.NewKubeControllerManagerOptions() // the twin's own controller manager has started with these
	known := map[string]*pflag.FlagSet{}
	for name, sets := range map[string]cliflag.NamedFlagSets{
		kube.APIServer: apiserveroptions.NewServerRunOptions().Flags(),
		kube.Scheduler: *scheduleroptions.NewOptions().Flags,
		kube.ControllerManager: manager.Flags(
			app.KnownControllers(), app.ControllersDisabledByDefault(), app.ControllerAliases()),
	} {
		verflag.AddFlags(sets.FlagSet("global"))
		globalflag.AddGlobalFlags(sets.FlagSet("global"), name, logs.SkipLoggingConfigurationFlags())
		known[name] = joinFlags(sets)
		known[name].SortFlags = false // or a visit would write to the set
	}
	return known
})

// KnownFlags returns the flags of kube-apiserver, kube-controller-manager or kube-scheduler. Some are bound to the
// twin's own settings, so the caller must not set them.
func (*ControlPlane) KnownFlags(name string) *pflag.FlagSet { return knownFlags()[name] }

// effectiveFlags returns those of a static pod's flags that the twin's own component takes over.
func effectiveFlags(flags component.Flags) component.Flags {
	return kube.Filter(flags, func(f component.Flag) bool {
		return strings.HasPrefix(f.Name, component.AutoscalerFlags)
	})
}

// minAutoscalerPeriod keeps the autoscaler from working without a pause, which would stop the clock.
const minAutoscalerPeriod = time.Second

// applyAutoscalerFlags sets the autoscaler's options from the flags of the controller manager's static pod.
func applyAutoscalerFlags(o *options.HPAControllerOptions, flags component.Flags) {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	o.AddFlags(set)
	for _, flag := range flags {
		_ = set.Set(flag.Name, flag.Value) // a copied pod may have the flags of another version
	}
	period := &o.HorizontalPodAutoscalerSyncPeriod.Duration
	*period = max(*period, minAutoscalerPeriod)
}
