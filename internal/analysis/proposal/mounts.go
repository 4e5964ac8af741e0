package proposal

import (
	"fmt"
	"path"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubedry/kubedry/internal/analysis/measure"
	"github.com/kubedry/kubedry/internal/analysis/observe"
)

// This file has the options that change which files a container finds.

func (p proposer) correctSubPath(m measure.CorrectSubPath) []Option {
	c, found := containerOf(p.After, m.Container)
	if !found {
		return nil
	}
	i := indexOfMount(c, m.MountPath)
	if i < 0 || c.VolumeMounts[i].SubPath == "" {
		return nil
	}
	mount := c.VolumeMounts[i]
	file, found := theOne(m.Files,
		func(file string) bool { return mayStandFor(mount.SubPath, file) },
		func(file string) bool { return path.Base(mount.MountPath) == file })
	if !found {
		return nil
	}
	subPath := c.path.To("volumeMounts").Item(i, "mountPath", intstr.FromString(mount.MountPath)).To("subPath")
	return only(c.owner, fmt.Sprintf("Mount the subPath %s in %s, in place of %s.", file, c, mount.SubPath),
		SetTo(subPath, file))
}

func indexOfMount(c container, at string) int {
	return slices.IndexFunc(c.VolumeMounts, func(mount corev1.VolumeMount) bool {
		return path.Join("/", mount.MountPath) == path.Join("/", at)
	})
}

func (p proposer) mountAgain(m measure.MountAgain) []Option {
	old, existed := containerOf(p.Before, m.Container)
	c, found := containerOf(p.After, m.Container)
	if !existed || !found || indexOfMount(old, m.MountPath) < 0 {
		return nil
	}
	mount := old.VolumeMounts[indexOfMount(old, m.MountPath)]
	edits := []Edit{addTo(c.path.To("volumeMounts"), len(c.VolumeMounts), mount)}

	// The volume may have gone too. That of a StatefulSet's claim template is in neither list.
	before, _ := templateOf(p.Before, m.Workload)
	now, _ := templateOf(p.After, m.Workload)
	isTheVolume := func(volume corev1.Volume) bool { return volume.Name == mount.Name }
	if i := slices.IndexFunc(before.Volumes, isTheVolume); i >= 0 && !slices.ContainsFunc(now.Volumes, isTheVolume) {
		edits = append(edits, addTo(now.path.To("spec", "volumes"), len(now.Volumes), before.Volumes[i]))
	}
	return only(c.owner, fmt.Sprintf("Keep the volume %s mounted at %s in %s.", mount.Name, m.MountPath, c), edits...)
}

func (p proposer) replacePlugin(m measure.ReplacePlugin) []Option {
	configMap := observe.Find(p.After.ConfigMaps, m.ConfigMap.Namespace, m.ConfigMap.Name)
	if configMap == nil {
		return nil
	}
	directive := regexp.MustCompile(`(?m)^([ \t]*)` + regexp.QuoteMeta(m.Old) + `([ \t])`)
	corefile := directive.ReplaceAllString(configMap.Data["Corefile"], "${1}"+m.New+"${2}")
	return only(m.ConfigMap, fmt.Sprintf("Use %s in place of %s in the Corefile of %s.", m.New, m.Old, m.ConfigMap),
		SetTo(Fields("data", "Corefile"), corefile))
}
