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

// kubeletUnit is the name of the kubelet's systemd service.
const kubeletUnit = "kubelet"

// kubeletProcess is the kubelet's process from one start until ctx ends. The pods' workers outlast it, where a real
// kubelet would read their state back from the runtime.
type kubeletProcess struct {
	ctx context.Context
	// boot is the boot of the node in which the process started.
	boot *host.Boot
	// bootID is empty until the node has been rebooted.
	bootID string
	config *kubeletconfig.KubeletConfiguration
	// admitters has all the admission handlers in order, and sysctls is one of them.
	admitters []lifecycle.PodAdmitHandler
	sysctls   lifecycle.PodAdmitHandler
	eviction  eviction.Manager
}

// boot installs containerd and the kubelet as services of the node, and starts them for the first time.
func (k *kubelet) boot(ctx context.Context) error {
	go k.admitArrivals(ctx)
	runtimeErr := k.host.Install(host.SystemdService{
		Name:        host.RuntimeUnit,
		Description: "containerd container runtime",
		Start:       k.startRuntime,
	})
	kubeletErr := k.host.Install(host.SystemdService{
		Name:        kubeletUnit,
		Description: "kubelet: The Kubernetes Node Agent",
		Start:       k.start,
	})
	if err := errors.Join(runtimeErr, kubeletErr); err != nil {
		return fmt.Errorf("node %s: %w", k.name, err)
	}
	return nil
}

// startRuntime starts containerd, which runs until ctx ends.
func (k *kubelet) startRuntime(ctx context.Context) error {
	k.markStarted(func() { k.runtime = ctx })
	return nil
}

// start starts the kubelet's process, which runs until ctx ends. An error is one that a real kubelet would exit with.
func (k *kubelet) start(ctx context.Context) error {
	line, err := k.readCommandLine()
	if err != nil {
		return err
	}
	config, err := k.readConfig(line)
	if err != nil {
		return err
	}
	server, err := k.readCredentials(line.kubeconfig)
	if err != nil {
		return fmt.Errorf("failed to run Kubelet: %w", err)
	}
	if !k.leadsToAPIServer(server) {
		go k.failToConnect(ctx, server)
		return nil
	}
	previous := k.process()
	process := &kubeletProcess{ctx: ctx, boot: k.host.Boot(), config: config}
	if err := k.buildAdmission(process); err != nil {
		return fmt.Errorf("failed to run Kubelet: %w", err)
	}
	k.logf(`"Kubelet version" kubeletVersion=%q`, k.version())
	if previous != nil {
		k.recoverFromRestart(previous, process)
	}
	if previous != nil || !k.adopted {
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

// recoverFromRestart does what a kubelet does on finding that another process ran before it. It reports a reboot, syncs
// every pod, and rejects the running pods whose sysctls its configuration no longer allows.
func (k *kubelet) recoverFromRestart(previous, process *kubeletProcess) {
	process.bootID = previous.bootID
	if process.boot != previous.boot {
		// This event is that of MachineInfo in k8s.io/kubernetes/pkg/kubelet/nodestatus/setters.go.
		process.bootID = process.boot.ID
		k.recorder.Eventf(k.ref(), corev1.EventTypeWarning, events.NodeRebooted,
			"Node %s has been rebooted, boot id: %s", k.name, process.bootID)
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

// markStarted calls record with the kubelet locked, and wakes the callers of waitUntilRunning.
func (k *kubelet) markStarted(record func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	record()
	close(k.serviceStarted)
	k.serviceStarted = make(chan struct{})
}

// process returns the process that was last started, which may have ended. It returns nil before the first start.
func (k *kubelet) process() *kubeletProcess {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.latest
}

// config returns the configuration of the last start. Before the first start, which is when copied pods are resumed, it
// returns the initial configuration.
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

// runtimeError returns an error unless containerd is running.
func (k *kubelet) runtimeError() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.runtime == nil || k.runtime.Err() != nil {
		return errors.New("container runtime is down")
	}
	return nil
}

// waitUntilRunning waits until the kubelet and its runtime are both running, and returns false if ctx ends first.
// Meanwhile containers go on running, and nothing is done about them.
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
