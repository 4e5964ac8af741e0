package cause

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/measure"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/upstream"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/jvm"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// Kubernetes says only that a container has exited or failed a probe. The checks of this file go on to what in the
// container's setup points at the reason. Each returns nil unless it fits the way in which the container fails.
var setupChecks = []func(failure) *Cause{tooLittleMemory, wrongHeap, emptySubPath, probeOfOldPort}

// failure is a container that fails, with Kubernetes' own account of that.
type failure struct {
	Cause
	state     *observe.State
	container *corev1.Container
}

func (f failure) inTemplate() measure.Container { return inTemplate(f.state, f.Pod, f.container.Name) }

// withSetupLead returns the cause of a pod's failure with a lead into the setup of its container, if there is one.
func (c Cause) withSetupLead(s *observe.State) Cause {
	container := kube.ContainerNamed(&c.Pod.Spec, c.Chain[len(c.Chain)-1].Container)
	if c.Reason == upstream.ReasonFailedSandbox {
		container = &c.Pod.Spec.Containers[0]
	}
	if container == nil {
		return c
	}
	for _, check := range setupChecks {
		if lead := check(failure{c, s, container}); lead != nil {
			c.Lead, c.Remedy, c.Missing, c.OfProgram = lead, lead.Remedy, lead.Missing, false
			break
		}
	}
	return c
}

// inBytes writes a size as a manifest would.
func inBytes(size int64) string { return resource.NewQuantity(size, resource.BinarySI).String() }

func tooLittleMemory(f failure) *Cause {
	fits := []string{
		upstream.ReasonRunContainerError, upstream.ReasonStartError, upstream.ReasonOOMKilled,
		upstream.ReasonFailedSandbox,
	}
	if !slices.Contains(fits, f.Reason) || !kube.TooLittleMemoryToStart(&f.Pod.Spec, f.container) {
		return nil
	}
	limit := kube.MemoryLimit(&f.Pod.Spec, f.container)
	size := textfmt.Count(int(limit), "byte")
	if limit%(1<<10) == 0 {
		size = inBytes(limit)
	}
	return &Cause{
		Message: fmt.Sprintf("its memory limit comes to %s, which is too little to start in", size),
		Remedy: Advise(fmt.Sprintf("Raise the memory limit of container %s, and write it in Mi or Gi. "+
			"A number alone is in bytes, and m stands for thousandths of a byte.", f.container.Name)).
			By(measure.CorrectMemoryUnit{Container: f.inTemplate()}),
	}
}

func wrongHeap(f failure) *Cause {
	if f.Reason != upstream.ReasonOOMKilled && f.Reason != upstream.ReasonError {
		return nil
	}
	heap := graph.HeapOf(f.state, f.Pod, f.container)
	switch {
	case f.Reason == upstream.ReasonError && heap.Invalid != "":
		return &Cause{
			Message: "a JVM refuses its flags: " + heap.Invalid,
			Remedy:  Advise(fmt.Sprintf("Correct the heap flags of container %s, in %s.", f.container.Name, heap.From)),
		}
	case f.Reason == upstream.ReasonOOMKilled && heap.MayFillLimit():
		lead := OfLargeHeap(heap)
		lead.Remedy = lead.Remedy.By(measure.FitHeap{Container: f.inTemplate(), Heap: heap.Max})
		return &lead
	}
	return nil
}

// OfLargeHeap explains a Java heap that may fill its container's memory limit.
func OfLargeHeap(heap jvm.Heap) Cause {
	size := "up to " + inBytes(heap.Max)
	if heap.Initial >= heap.Limit {
		size = inBytes(heap.Initial) + " from the start"
	}
	return Cause{
		Message: fmt.Sprintf("%s gives the JVM a heap of %s, and the memory limit is %s",
			heap.From, size, inBytes(heap.Limit)),
		Remedy: Advise("Lower the heap to about three quarters of the limit, since a JVM needs memory beside it, " +
			"or raise the limit. -XX:MaxRAMPercentage=75 in place of -Xms and -Xmx follows the limit."),
	}
}

// maxListedFiles is how many of a volume's files a cause names.
const maxListedFiles = 5

func emptySubPath(f failure) *Cause {
	// A runtime cannot mount the directory if the image has a file at that path.
	fits := []string{upstream.ReasonError, upstream.ReasonRunContainerError, upstream.ReasonStartError}
	if !slices.Contains(fits, f.Reason) {
		return nil
	}
	all := graph.EmptySubPaths(f.state, f.Pod, f.container)
	if len(all) == 0 {
		return nil
	}
	empty := all[0]
	has := strings.Join(empty.Files[:min(len(empty.Files), maxListedFiles)], ", ")
	if len(empty.Files) == 0 {
		has = "none"
	} else if len(empty.Files) > maxListedFiles {
		has += " and more"
	}
	lead := &Cause{
		Message: fmt.Sprintf("subPath %s names no file of volume %s, which has %s, so %s is an empty directory",
			empty.SubPath, empty.Mount.Name, has, empty.Mount.MountPath),
		Remedy: Remedy{
			Advice: fmt.Sprintf("Set that subPath of container %s to a file of the volume, or give the volume %s. "+
				"The files are named after the keys, or after the paths of its items if it has any.",
				f.container.Name, empty.SubPath),
			Alternative: "If the program needs no such file, remove the mount.",
		}.By(measure.CorrectSubPath{Container: f.inTemplate(), MountPath: empty.Mount.MountPath, Files: empty.Unused}),
	}
	if len(empty.Sources) == 1 {
		lead.Chain, lead.Missing = Chain(empty.Sources[0]), empty.Sources[0]
	}
	return lead
}

func probeOfOldPort(f failure) *Cause {
	if f.Reason != upstream.ReasonUnhealthy && f.Reason != upstream.ReasonKilling {
		return nil
	}
	c, declared := f.container, kube.ContainerPorts(&f.Pod.Spec)
	probes := []*corev1.Probe{c.StartupProbe, c.ReadinessProbe, c.LivenessProbe}
	for i, field := range []string{"startupProbe", "readinessProbe", "livenessProbe"} {
		port, hasPort := kube.ProbedPort(probes[i], c)
		isRefused := func(message string) bool { return upstream.ProbeRefusedAt(message, port) }
		if !hasPort || slices.Contains(declared, port) ||
			containerEvent(f.state, f.Pod, c.Name, upstream.ReasonUnhealthy, isRefused) == nil {
			continue
		}
		wasRemoved := wasDeclared(f.state, f.Pod, port)
		if len(declared) == 0 && !wasRemoved {
			continue // a pod that has never declared a port does not show where it listens
		}
		advice := fmt.Sprintf("Point the %s of container %s at the port that it listens on. "+
			"A probe that gives the port by name follows it.", field, c.Name)
		lead := &Cause{Remedy: Advise(advice).By(measure.MoveProbes{Container: f.inTemplate(), Port: port})}
		lead.Message = fmt.Sprintf("its %s is on port %d, which the pod ", field, port)
		if wasRemoved {
			lead.Message += "no longer declares"
		} else { // many programs listen on a port that they do not declare, so this one may only be slow
			lead.Message += "does not declare"
			lead.Remedy.Alternative = "If the port is right and the program is slow, give it a longer startupProbe."
		}
		if len(declared) > 0 {
			lead.Message += fmt.Sprintf("; its ports are %v", declared)
		}
		return lead
	}
	return nil
}

// wasDeclared reports whether another pod or another ReplicaSet of a pod's workload declares a port.
func wasDeclared(s *observe.State, pod *corev1.Pod, port int32) bool {
	w := s.Workload(s.WorkloadOf(pod))
	if w == nil {
		return false
	}
	declares := func(spec *corev1.PodSpec) bool { return slices.Contains(kube.ContainerPorts(spec), port) }
	for _, rs := range observe.InNamespace(s.ReplicaSets, pod.Namespace) {
		if kube.ControllerOf(rs) == w.Object && declares(&rs.Spec.Template.Spec) {
			return true
		}
	}
	return slices.ContainsFunc(w.Pods, func(other *corev1.Pod) bool { return declares(&other.Spec) })
}
