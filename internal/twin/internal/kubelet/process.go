package kubelet

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"
	"k8s.io/kubernetes/pkg/kubelet/events"
	"k8s.io/kubernetes/pkg/kubelet/eviction"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"

	"github.com/kubedry/kubedry/internal/twin/internal/runtime/host"
)

const kubeletUnit = "kubelet"

// incarnation is the kubelet's process from one start until ctx ends. What it knows
// of its pods outlasts it here, where a real one would read that back from the runtime.
type kubeletProcess struct {
	ctx       context.Context
	boot      *host.Boot
	config    *kubeletconfig.KubeletConfiguration
	sysctls   lifecycle.PodAdmitHandler
	admitters []lifecycle.PodAdmitHandler
	eviction  eviction.Manager
	// bootID is empty until the machine has been rebooted.
	bootID string
}

// boot starts the machine's services for the first time.
func (k *kubelet) boot(ctx context.Context) error {
	go k.admitArrivals(ctx)
	if err := errors.Join(
		k.host.Install(host.SystemdService{Name: host.RuntimeUnit, Description: "containerd container runtime", Start: k.startRuntime}),
		k.host.Install(host.SystemdService{Name: kubeletUnit, Description: "kubelet: The Kubernetes Node Agent", Start: k.start}),
	); err != nil {
		return fmt.Errorf("node %s: %w", k.name, err)
	}
	return nil
}

func (k *kubelet) startRuntime(ctx context.Context) error {
	k.markStarted(func() { k.runtime = ctx })
	return nil
}

func (k *kubelet) start(ctx context.Context) error {
	config, err := k.readConfig()
	if err != nil {
		return err
	}
	last, process := k.process(), &kubeletProcess{ctx: ctx, boot: k.host.Boot(), config: config}
	if err := k.buildAdmission(process); err != nil {
		return fmt.Errorf("failed to run Kubelet: %w", err)
	}
	k.logf(`"Kubelet version" kubeletVersion=%q`, k.fleet.Version)
	if last != nil {
		k.recoverFromRestart(last, process)
	}
	if last != nil || !k.adopted {
		if err := k.register(process); err != nil {
			return fmt.Errorf("registering: %w", err)
		}
	}
	k.markStarted(func() { k.latest = process })
	process.eviction.Start(ctx, sharedDisk{}, k.activePods, k.isFinished, evictionPeriod)
	go k.renewLease(ctx)
	go k.reportStatus(process)
	go k.watchManifests(process)
	return nil
}

// takeOver does what a kubelet does on finding that another ran before it.
func (k *kubelet) recoverFromRestart(last, process *kubeletProcess) {
	if process.bootID = last.bootID; process.boot != last.boot {
		process.bootID = process.boot.ID
		k.recorder.Eventf(k.ref(), corev1.EventTypeWarning, events.NodeRebooted, "Node %s has been rebooted, boot id: %s", k.name, process.bootID)
	}
	for _, pod := range k.activePods() {
		w := k.worker(pod)
		if w == nil {
			continue
		}
		w.enqueue(func() { w.syncBy(time.Now()) })
		if why := process.sysctls.Admit(process.ctx, &lifecycle.PodAdmitAttributes{Pod: pod}); !why.Admit {
			k.recorder.Event(pod, corev1.EventTypeWarning, why.Reason, why.Message)
			w.requestStop(&stopRequest{setStatus: func(s *corev1.PodStatus) { markRejected(s, why) }})
		}
	}
	k.statusStale.raise()
}

func (k *kubelet) markStarted(started func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	started()
	close(k.serviceStarted)
	k.serviceStarted = make(chan struct{})
}

// incarnation is nil before the first start.
func (k *kubelet) process() *kubeletProcess {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.latest
}

// settings are those of the last start. The pods of a copy are taken up before the first.
func (k *kubelet) config() *kubeletconfig.KubeletConfiguration {
	if latest := k.process(); latest != nil {
		return latest.config
	}
	return k.initialConfig
}

func (k *kubelet) isRunning() bool {
	latest := k.process()
	return latest != nil && latest.ctx.Err() == nil
}

func (k *kubelet) runtimeError() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.runtime == nil || k.runtime.Err() != nil {
		return errors.New("container runtime is down")
	}
	return nil
}

// awake waits until the kubelet and its runtime are both running, and returns false if ctx ends first.
// Containers go on meanwhile, and nothing is done about them.
func (k *kubelet) waitUntilRunning(ctx context.Context) bool {
	for ctx.Err() == nil {
		k.mu.Lock()
		serviceStarted := k.serviceStarted
		k.mu.Unlock()
		if k.isRunning() && k.runtimeError() == nil {
			return true
		}
		select {
		case <-serviceStarted:
		case <-ctx.Done():
		}
	}
	return false
}
