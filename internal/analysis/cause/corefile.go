package cause

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/analysis/measure"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/corefile"
)

// refusedCorefile explains a container that exits with a Corefile that CoreDNS does not load.
// CoreDNS says why only in its log, so the file is read again here.
func refusedCorefile(s *observe.State, pod *corev1.Pod, container string) (Cause, bool) {
	for _, configMap := range mountedConfigMaps(s, pod, container) {
		text, hasCorefile := configMap.Data["Corefile"]
		if !hasCorefile {
			continue
		}
		object := kube.KindConfigMap.Of(configMap)
		c := Cause{Chain: []Link{{Object: object, Field: "Corefile", Short: true}}, Reason: "Error during parsing"}
		parsed, err := corefile.Parse(text)
		if err != nil {
			c.Message, c.Remedy = err.Error(), Advise(fmt.Sprintf("Correct the braces in the Corefile of %s.", object))
			return c, true
		}
		if unknown := parsed.Unknown(); unknown != "" {
			c.Message = fmt.Sprintf("Unknown directive '%s'", unknown)
			c.Remedy = Advise(fmt.Sprintf("Correct or remove %s in the Corefile of %s: "+
				"a stock CoreDNS has no such plugin.", unknown, object))
			if successor := corefile.SuccessorOf(unknown); successor != "" {
				c.Remedy = c.Remedy.Or(fmt.Sprintf("The plugin %s has taken its place.", successor)).
					By(measure.ReplacePlugin{ConfigMap: object, Old: unknown, New: successor})
			}
			return c, true
		}
	}
	return Cause{}, false
}

func mountedConfigMaps(s *observe.State, pod *corev1.Pod, container string) []*corev1.ConfigMap {
	mounts := containerNamed(pod, container).VolumeMounts
	var mounted []*corev1.ConfigMap
	for _, volume := range pod.Spec.Volumes {
		isMounted := slices.ContainsFunc(mounts, func(m corev1.VolumeMount) bool { return m.Name == volume.Name })
		if volume.ConfigMap == nil || !isMounted {
			continue
		}
		if configMap := observe.Find(s.ConfigMaps, pod.Namespace, volume.ConfigMap.Name); configMap != nil {
			mounted = append(mounted, configMap)
		}
	}
	return mounted
}
