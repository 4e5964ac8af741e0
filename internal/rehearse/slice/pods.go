package slice

import (
	"slices"
	"sync"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/drivers"
)

// podFacts is what slicing keeps of a pod.
type podFacts struct {
	group *podGroup
	node  string
	ips   []string
	// claims names its PersistentVolumeClaims.
	claims []string
	// daemonSet is zero unless the pod is a DaemonSet's.
	daemonSet kube.Ref
	// settled is set if the pod is ready and stays so, or has ended as it was meant to.
	settled bool
	// memory is how many bytes it was measured to use.
	memory int64
}

// podGroup has what some pods of one namespace have in common.
type podGroup struct {
	like     *corev1.Pod
	requests corev1.ResourceList
}

// These types have the fields of a pod that bear on other pods: by the room that it takes, by its affinity, or by
// showing that an image or a sysctl works. Replicas mostly agree on them, so their JSON is the key of a podGroup.
type (
	sharedSpec struct {
		InitContainers   []sharedContainer `json:"initContainers,omitzero"`
		Containers       []sharedContainer `json:"containers,omitzero"`
		Affinity         jsontext.Value    `json:"affinity,omitzero"`
		HostNetwork      jsontext.Value    `json:"hostNetwork,omitzero"`
		ImagePullSecrets jsontext.Value    `json:"imagePullSecrets,omitzero"`
		Overhead         jsontext.Value    `json:"overhead,omitzero"`
		Priority         jsontext.Value    `json:"priority,omitzero"`
		Resources        jsontext.Value    `json:"resources,omitzero"`
		SecurityContext  jsontext.Value    `json:"securityContext,omitzero"`
	}
	sharedContainer struct {
		Name            string         `json:"name"`
		Image           string         `json:"image"`
		Ports           jsontext.Value `json:"ports,omitzero"`
		Resources       jsontext.Value `json:"resources,omitzero"`
		RestartPolicy   jsontext.Value `json:"restartPolicy,omitzero"`
		SecurityContext jsontext.Value `json:"securityContext,omitzero"`
	}
	sharedStatus struct {
		Phase                 corev1.PodPhase   `json:"phase"`
		InitContainerStatuses []containerStatus `json:"initContainerStatuses,omitzero"`
		ContainerStatuses     []containerStatus `json:"containerStatuses,omitzero"`
	}
	containerStatus struct {
		Name string         `json:"name"`
		User jsontext.Value `json:"user,omitzero"`
		// LastState is not shared. It is cleared once it has been read.
		LastState corev1.ContainerState `json:"lastState,omitzero"`
	}
	sharedPod struct {
		Metadata struct {
			Namespace string `json:"namespace"`
		} `json:"metadata"`
		Spec   sharedSpec   `json:"spec"`
		Status sharedStatus `json:"status"`
	}
)

// podItem is as much of a pod's JSON as is decoded for each pod.
type podItem struct {
	Metadata metadata `json:"metadata"`
	Spec     struct {
		sharedSpec
		NodeName string `json:"nodeName"`
		Volumes  []struct {
			Name      string                                    `json:"name"`
			Claim     *corev1.PersistentVolumeClaimVolumeSource `json:"persistentVolumeClaim"`
			Ephemeral *corev1.EphemeralVolumeSource             `json:"ephemeral"`
		} `json:"volumes"`
	} `json:"spec"`
	Status struct {
		sharedStatus
		PodIPs     []corev1.PodIP `json:"podIPs"`
		Conditions []struct {
			Type   corev1.PodConditionType `json:"type"`
			Status corev1.ConditionStatus  `json:"status"`
		} `json:"conditions"`
	} `json:"status"`
}

// readPod returns a pod's metadata and its facts. taken is when it was copied.
func readPod(raw []byte, taken time.Time, groups *podGroups) (metav1.Object, *podFacts, error) {
	var item podItem
	if err := jsonv2.Unmarshal(raw, &item, lenient); err != nil {
		return nil, nil, err
	}
	meta := item.Metadata.objectMeta()
	facts := &podFacts{node: item.Spec.NodeName, claims: item.claims(), settled: item.isSettled(meta, taken)}
	for _, ip := range item.Status.PodIPs {
		facts.ips = append(facts.ips, ip.IP)
	}

	shared := sharedPod{Spec: item.Spec.sharedSpec, Status: item.Status.sharedStatus}
	shared.Metadata.Namespace = meta.Namespace
	for _, statuses := range [][]containerStatus{shared.Status.InitContainerStatuses, shared.Status.ContainerStatuses} {
		for i := range statuses {
			statuses[i].LastState = corev1.ContainerState{}
		}
	}
	var err error
	facts.group, err = groups.of(shared)
	return meta, facts, err
}

func (p *podItem) claims() []string {
	var names []string
	for _, v := range p.Spec.Volumes {
		if v.Claim != nil || v.Ephemeral != nil {
			source := corev1.VolumeSource{PersistentVolumeClaim: v.Claim, Ephemeral: v.Ephemeral}
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: p.Metadata.Name}}
			names = append(names, drivers.ClaimName(pod, &corev1.Volume{Name: v.Name, VolumeSource: source}))
		}
	}
	return names
}

func (p *podItem) isSettled(meta metav1.Object, taken time.Time) bool {
	switch phase := p.Status.Phase; {
	case meta.GetDeletionTimestamp() != nil:
		return false
	case phase == corev1.PodSucceeded:
		return true
	case phase == corev1.PodFailed: // the status of a Job says whether that matters
		return kube.ControllerOf(meta).Is(kube.KindJob)
	}
	isReady := false
	for _, c := range p.Status.Conditions {
		if c.Type == corev1.PodResizePending || c.Type == corev1.PodResizeInProgress {
			return false
		}
		isReady = isReady || c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	}
	hasJustRestarted := func(c containerStatus) bool {
		end := c.LastState.Terminated
		return end != nil && taken.Sub(end.FinishedAt.Time) < kube.CrashBackOffReset
	}
	statuses := slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses)
	return p.Status.Phase == corev1.PodRunning && isReady && !slices.ContainsFunc(statuses, hasJustRestarted)
}

// podGroups has the groups by their JSON. The zero value is ready for concurrent use.
type podGroups struct{ byText sync.Map }

func (g *podGroups) of(shared sharedPod) (*podGroup, error) {
	text, err := jsonv2.Marshal(shared, lenient)
	if err != nil {
		return nil, err
	}
	if known, found := g.byText.Load(string(text)); found {
		return known.(*podGroup), nil
	}
	like := new(corev1.Pod)
	if err := utiljson.Unmarshal(text, like); err != nil {
		return nil, err
	}
	// Only pods whose containers have all run are left out.
	status := like.Status
	for _, statuses := range [][]corev1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses} {
		for i := range statuses {
			statuses[i].State.Running = &corev1.ContainerStateRunning{}
		}
	}
	group := &podGroup{like, resourcehelper.PodRequests(like, resourcehelper.PodResourcesOptions{})}
	known, _ := g.byText.LoadOrStore(string(text), group)
	return known.(*podGroup), nil
}
