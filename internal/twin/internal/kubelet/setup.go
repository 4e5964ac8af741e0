package kubelet

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	kubecontainer "k8s.io/kubernetes/pkg/kubelet/container"
	"k8s.io/kubernetes/pkg/kubelet/events"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/jvm"
	"github.com/kubedry/kubedry/internal/twin/internal/behaviour"
)

// setupOf returns what a container would be started with now.
func (w *worker) setupOf(c *container) *behaviour.Setup {
	variables := func(spec *corev1.Container) map[string]string {
		env, _ := w.environment(&container{spec: spec}) // a missing variable is checkConfig's to report
		return env.values
	}
	setup := &behaviour.Setup{Pod: w.pod, Container: c.spec, Env: variables(c.spec)}
	setup.Heap = jvm.HeapOf(&w.pod.Spec, c.spec, func(spec *corev1.Container) map[string]string {
		if spec == c.spec {
			return setup.Env
		}
		return variables(spec)
	})
	setup.EmptySubPaths = kube.EmptySubPaths(w.pod, c.spec, setup.Env, w.keysOf)
	for _, ref := range kube.PodReferences(&corev1.PodSpec{Volumes: w.pod.Spec.Volumes}) {
		// A missing object reads as an empty one.
		if ref.Kind == kube.KindConfigMap && ref.Key == "" {
			configMap, _ := w.configMap(ref.Name, nil)
			setup.ConfigMaps = append(setup.ConfigMaps, configMap)
		} else if ref.Kind == kube.KindSecret && ref.Key == "" {
			secret, _ := w.secret(ref.Name, nil)
			setup.Secrets = append(setup.Secrets, secret)
		}
	}
	return setup
}

// keysOf is a kube.KeysOf for the objects of the pod's namespace.
func (w *worker) keysOf(object kube.Ref) ([]string, bool) {
	if object.Is(kube.KindSecret) {
		secret, err := w.secret(object.Name, nil)
		return slices.Collect(maps.Keys(secret.Data)), err == nil
	}
	configMap, err := w.configMap(object.Name, nil)
	return kube.ConfigMapKeys(configMap), err == nil
}

// learnSetups tells the model the setups of a copied pod's containers that have run and shown no failure.
func (k *kubelet) learnSetups(pod *corev1.Pod) {
	w := newWorker(k, pod)
	for _, c := range w.containers {
		status := w.copiedStatus(c)
		if end := status.State.Terminated; status.Ready || end != nil && end.ExitCode == 0 {
			k.fleet.Behaviour.Worked(w.setupOf(c))
		}
	}
}

// actOnFlaw has a run with no script fail as its setup makes it, from the time at which its work begins.
func (w *worker) actOnFlaw(r *run, begins time.Time) {
	flaw := r.flaw
	if flaw.Assumption == "" {
		return
	}
	w.kubelet.fleet.Assumed.Note(flaw.Assumption, flaw.Subject)
	if flaw.Exit == nil {
		return
	}
	if changed := r.endBy(begins.Add(flaw.Exit.After.Duration), flaw.Exit.Code); changed {
		r.reason = cmp.Or(flaw.ExitReason, r.reason)
		r.Startup = r.ends.Sub(r.started) // it never comes up
	}
}

// hasClosed reports whether a probe connects to a port that the run's program has stopped listening on.
func (c *container) hasClosed(probe *corev1.Probe) bool {
	port, _ := kube.ProbedPort(probe, c.spec)
	return c.run.script == nil && !probesAnotherHost(probe) && slices.Contains(c.run.flaw.ClosedPorts, port)
}

// exitStartError is the exit code that containerd gives a container which it could not start.
const exitStartError = 128

// cannotStartProcess is how containerd's message begins when runc cannot start a container's process.
const cannotStartProcess = "failed to create containerd task: failed to create shim task: " +
	"OCI runtime create failed: runc create failed: unable to start container process: "

// initOutOfMemory is what containerd reports when runc's own process does not fit in a memory limit.
const initOutOfMemory = cannotStartProcess + "container init was OOM-killed (memory limit too low?)"

// leastMemoryForSandbox is the memory limit of a whole pod below which not even its sandbox is taken to start.
const leastMemoryForSandbox = 1 << 20

// sandboxRunsOutOfMemory reports whether the limit of the pod's cgroup is too small for its sandbox. That cgroup has a
// limit only if all containers do: see ResourceConfigForPod in k8s.io/kubernetes/pkg/kubelet/cm/helpers_linux.go.
func (w *worker) sandboxRunsOutOfMemory() bool {
	for _, c := range w.containers {
		if !w.kubelet.fleet.Behaviour.TooLittleMemory(w.pod, c.spec) {
			return false
		}
	}
	limits := resourcehelper.PodLimits(w.pod, resourcehelper.PodResourcesOptions{})
	return limits.Memory().Value() < leastMemoryForSandbox
}

// failToRun ends a container's new run before it has started, with the runtime's message.
// It mirrors step 3 of startContainer in k8s.io/kubernetes/pkg/kubelet/kuberuntime/kuberuntime_container.go.
func (w *worker) failToRun(c *container, message string) {
	w.event(c, corev1.EventTypeWarning, events.FailedToStartContainer, "Error: %s", message)
	c.failure = &corev1.ContainerStateWaiting{Reason: kubecontainer.ErrRunContainer.Error(), Message: message}
	r := c.run
	r.started, r.ends, r.exited = time.Unix(0, 0), time.Now(), true
	r.exitCode, r.reason, r.message = exitStartError, "StartError", message
}
