package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// hint is the fix for messages that contain text. The texts are upstream's.
type hint struct{ text, fix string }

func pick(message string, hints []hint, otherwise string) string {
	for _, h := range hints {
		if strings.Contains(message, h.text) {
			return h.fix
		}
	}
	return otherwise
}

// refusalFix answers the API server's refusal of a pod or of a command.
func refusalFix(message string) string {
	return pick(message, []hint{
		{"exceeded quota", "Raise the ResourceQuota or lower the requests. A rolling update needs room for its surge; maxSurge: 0 with maxUnavailable: 1 needs none, but runs one pod short."},
		{"failed quota", "Set the requests and limits that the ResourceQuota counts on every container, or add a LimitRange that defaults them."},
		{"violates PodSecurity", "Set the securityContext fields that the message lists. Lowering the namespace's pod-security.kubernetes.io/enforce label also works, and weakens every pod in it."},
		{"failed calling webhook", "Bring the webhook's Service back, or exempt these objects with its namespaceSelector. failurePolicy: Ignore also works, and lets everything through unchecked while it is down."},
		{"ValidatingAdmissionPolicy", "Change the object to meet the policy, or change the policy's binding."},
		{"usage per", "Bring the resources within the namespace's LimitRange, or widen it."},
		{"service account", "Create the ServiceAccount, or correct serviceAccountName."},
		{"no PriorityClass", "Create the PriorityClass, or correct priorityClassName."},
		{"RuntimeClass", "Create the RuntimeClass, or correct runtimeClassName."},
		{"is being terminated", "Wait until the namespace is gone, and create it again."},
		{"immutable", "Keep the field as it is, or delete and recreate the object (kubectl replace --force), which takes down whatever it runs."},
		{"Forbidden: updates to statefulset spec", "Keep those fields as they are, or delete the StatefulSet with --cascade=orphan and create it again, which leaves its pods running."},
		{"unknown field", "Correct the field's name or indentation; kubectl explain lists the fields."},
		{"conflict", "Leave those fields to their manager, or take them over with --force-conflicts; the other manager may take them back."},
		{"already exists", "Use apply, or choose another name."},
		{"no matches for kind", "Install the CRD first and in a command of its own, or use an apiVersion that this Kubernetes serves (kubectl api-resources)."},
		{"doesn't have a resource type", "Use a type that kubectl api-resources lists."},
		{"--overwrite", "Add --overwrite to replace the present value."},
		{"namespaces \"", "Create the namespace first; in a file, put it before its contents."},
		{"not found", "Check the name and the namespace (-n)."},
		{" cannot ", "Grant that permission with a Role and its binding, or act as someone who has it."},
	}, "Correct what the message names.")
}

func schedulingFix(reason, message string) string {
	if reason == corev1.PodReasonSchedulingGated {
		return "Run the controller that lifts these gates, or remove spec.schedulingGates."
	}
	return pick(message, []hint{
		{"is being deleted", "Let the deletion of the claim finish and create it again; its data goes unless the volume's reclaim policy is Retain."},
		{"persistentvolumeclaim \"", "Create the claim, or correct claimName."},
		{"ReadWriteOncePod", "Only one pod can use this claim. Set strategy.type to Recreate, which costs a short outage on each update."},
		{"anti-affinity", "No node is free of these pods. Add a node, make the anti-affinity preferred, or roll with maxSurge: 0 and maxUnavailable: 1, which runs one pod short."},
		{"free ports", "A hostPort allows one pod per node. Drop it, or roll with maxSurge: 0 and maxUnavailable: 1, which runs one pod short."},
		{"Insufficient", "Lower resources.requests or the number of replicas, or add nodes. A request below real use invites eviction."},
		{"Too many pods", "Lower the number of replicas, or add nodes."},
		{"topology spread", "Add a node in the short domain, or set whenUnsatisfiable: ScheduleAnyway, which gives up the guarantee."},
		{"PersistentVolume's node affinity", "The volume cannot leave its node or zone. Keep a schedulable node there."},
		{"were unschedulable", "Uncordon a node that these pods may use, or widen their nodeSelector or affinity."},
		{"node affinity/selector", "Correct the nodeSelector or node affinity, or label a node to match it."},
		{"untolerated taint", "Add a toleration for the taint, or remove the taint from a node."},
	}, "Relax the constraint that the message names, or add a node that meets it.")
}

// nodeHints are for a node whose kubelet is alive to say what is wrong.
var nodeHints = []hint{{"NetworkPluginNotReady", "On the node, look for a configuration in /etc/cni/net.d. The network agent writes one as it starts."}}

func probeFix(pod *corev1.Pod, container string) string {
	const slow = " If it is only slow to start, raise progressDeadlineSeconds."
	if probedByCommand(pod, container) {
		return fmt.Sprintf("Run the probe's command in container %s, and mend it or what it depends on.", container) + slow
	}
	return fmt.Sprintf("Point the probe of container %s at a port and path that it serves. A port given by name must be among its ports.", container) + slow
}

func probedByCommand(pod *corev1.Pod, container string) bool {
	return slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), func(c corev1.Container) bool {
		return c.Name == container && c.ReadinessProbe != nil && c.ReadinessProbe.Exec != nil
	})
}

func kubeletFix(status corev1.PodStatus) string {
	if status.Reason == "Evicted" {
		const free = "Free the node's disk, and give what fills it a limit of ephemeral-storage."
		const limit = "Have the pod write less, or raise its limit of ephemeral-storage or its volume's sizeLimit."
		return pick(status.Message, []hint{
			{"resource: ephemeral-storage", free}, {"DiskPressure", free}, {"ephemeral", limit}, {"EmptyDir", limit},
		}, "Set the memory request and limit to what the container really uses, or use bigger nodes.")
	}
	return pick(status.Reason, []hint{
		{"Sysctl", "Remove the sysctl from securityContext.sysctls; or list it in allowedUnsafeSysctls of some kubelets and pin the pods to those nodes; or set it from a privileged init container, which gives that container the run of the node."},
		{"OutOf", "Remove spec.nodeName so that the scheduler finds room (a nodeSelector pins a pod and lets it wait), or lower the requests."},
		{"Preempting", "Make room for the critical pod, or lower its priority."},
		{"DeadlineExceeded", "Raise or remove activeDeadlineSeconds."},
		{"PodOS", "Correct spec.os and the kubernetes.io/os label, or select nodes with that system."},
	}, "Remove spec.nodeName so that the scheduler picks a node that takes the pod, or meet the condition that the message names.")
}

const hookFix = "Mend the container's postStart hook, or have it end with 0: the kubelet kills a container whose hook fails."

func startFix(waiting *corev1.ContainerStateWaiting, missing kube.Ref) string {
	if missing.Name != "" {
		return missingFix(missing)
	}
	return pick(waiting.Reason+" "+waiting.Message, []hint{
		{"InvalidImageName", "Correct the image's name; repositories are lower case."},
		{"NeverPull", "Set imagePullPolicy to IfNotPresent, or load the image onto every node."},
		{"ImagePull", "Correct the image's name and tag, or push it first."},
		{"PostStartHook", hookFix},
		{"non-root", "Set securityContext.runAsUser to a number other than 0."},
		{"runAsNonRoot", "Set securityContext.runAsUser to a number other than 0."},
	}, "Correct what the message names.")
}

func missingFix(missing kube.Ref) string {
	return fmt.Sprintf("Create or keep %s with what the pod reads from it, or correct the reference. Marking it optional: true also starts the pod, without the data.", missing)
}

var (
	notFound   = regexp.MustCompile(`(configmap|secret|persistentvolumeclaim|serviceaccount)s? "([^"]+)" not found`)
	keyMissing = regexp.MustCompile(`couldn't find key \S+ in (ConfigMap|Secret) [^/]+/(\S+)`)
	badVolume  = regexp.MustCompile(`failed for volume "([^"]+)" .*non-existent`)
)

// missingIn returns the object that a message says is missing, or lacks a key.
func missingIn(namespace, message string) kube.Ref {
	if m := keyMissing.FindStringSubmatch(message); m != nil {
		return kube.Ref{Kind: m[1], Namespace: namespace, Name: m[2]}
	}
	if m := notFound.FindStringSubmatch(message); m != nil {
		kinds := map[string]string{"configmap": "ConfigMap", "secret": "Secret", "persistentvolumeclaim": "PersistentVolumeClaim", "serviceaccount": "ServiceAccount"}
		return kube.Ref{Kind: kinds[m[1]], Namespace: namespace, Name: m[2]}
	}
	return kube.Ref{}
}

// volumeSource returns the object behind a volume that failed for lack of a key.
func volumeSource(pod *corev1.Pod, message string) kube.Ref {
	m := badVolume.FindStringSubmatch(message)
	for _, v := range pod.Spec.Volumes {
		switch {
		case m == nil || v.Name != m[1]:
		case v.ConfigMap != nil:
			return kube.KindConfigMap.Named(pod.Namespace, v.ConfigMap.Name)
		case v.Secret != nil:
			return kube.KindSecret.Named(pod.Namespace, v.Secret.SecretName)
		}
	}
	return kube.Ref{}
}

// command returns a kubectl command about object. Names are quoted where a shell would need it.
func command(verb string, object kube.Ref, rest string) string {
	words := []string{"kubectl"}
	if object.Namespace != "" {
		words = append(words, "-n", object.Namespace)
	}
	return strings.TrimSpace(strings.Join(append(words, verb, strings.ToLower(object.GroupKind().String()), textfmt.ShellWord(object.Name), rest), " "))
}
