package kubelet

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	coreconversion "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/kubernetes/pkg/controller/certificates/rootcacertpublisher"
	"k8s.io/kubernetes/pkg/securitycontext"
	"k8s.io/kubernetes/plugin/pkg/admission/serviceaccount"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/operators"
	"github.com/kubedry/kubedry/internal/twin/runner"
)

// operatorTokenSeconds is the lifetime of an operator's tokens, which no jump of the clock may end. It is the most that
// a TokenRequest can ask for. Each token still ends with its pod and with its ServiceAccount.
const operatorTokenSeconds = 1 << 32

// operatorDescriber says what the real program of a pod is to be started with. It is safe for concurrent use.
type operatorDescriber struct {
	// worker is a copy that only reads, so that other goroutines than the pod's own may use it.
	*worker
	// tokens has the token of each audience that has been requested.
	tokens sync.Map
}

func (w *worker) newOperatorDescriber(copied bool) *operatorDescriber {
	pod := w.pod
	if copied && ptr.Deref(pod.Spec.AutomountServiceAccountToken, true) {
		pod = withTokenVolume(pod)
	}
	detached := newWorker(w.kubelet, pod)
	detached.ips = slices.Clone(w.ips)
	return &operatorDescriber{worker: detached}
}

// withTokenVolume returns a pod with the volume that admission gives it. A dump may have been trimmed of that.
func withTokenVolume(pod *corev1.Pod) *corev1.Pod {
	isToken := func(m corev1.VolumeMount) bool { return m.MountPath == serviceaccount.DefaultAPITokenMountPath }
	if slices.ContainsFunc(operators.MainContainer(pod).VolumeMounts, isToken) {
		return pod
	}
	pod = pod.DeepCopy()
	const name = serviceaccount.ServiceAccountVolumeName + "-token"
	source := corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{}}
	// This only copies fields, and cannot fail.
	_ = coreconversion.Convert_core_ProjectedVolumeSource_To_v1_ProjectedVolumeSource(
		serviceaccount.TokenVolumeSource(), source.Projected, nil)
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	main := operators.MainContainer(pod)
	mount := corev1.VolumeMount{Name: name, MountPath: serviceaccount.DefaultAPITokenMountPath, ReadOnly: true}
	main.VolumeMounts = append(main.VolumeMounts, mount)
	return pod
}

// containersToRun returns the init containers that fill a volume of the main container, and then that container.
func (d *operatorDescriber) containersToRun() []*corev1.Container {
	main := operators.MainContainer(d.pod)
	var all []*corev1.Container
	for i := range d.pod.Spec.InitContainers {
		init := &d.pod.Spec.InitContainers[i]
		isShared := func(v corev1.Volume) bool {
			return v.EmptyDir != nil && mountsVolume(init, v.Name) && mountsVolume(main, v.Name)
		}
		if !podutil.IsRestartableInitContainer(init) && slices.ContainsFunc(d.pod.Spec.Volumes, isShared) {
			all = append(all, init)
		}
	}
	return append(all, main)
}

// volumesToMount returns the pod's volumes that one of containersToRun mounts.
func (d *operatorDescriber) volumesToMount() []corev1.Volume {
	containers := d.containersToRun()
	return kube.Filter(d.pod.Spec.Volumes, func(v corev1.Volume) bool {
		return slices.ContainsFunc(containers, func(c *corev1.Container) bool { return mountsVolume(c, v.Name) })
	})
}

// describe returns the pod's part of a runner.Spec. ca takes the place of the cluster's own certificate.
func (d *operatorDescriber) describe(ca []byte) (runner.Spec, error) {
	spec := runner.Spec{
		Revision: cmp.Or(d.pod.Labels[appsv1.ControllerRevisionHashLabelKey], kube.ControllerOf(d.pod).Name),
		Hostname: d.hostname(),
		Hosts:    d.hostsFile(),
	}
	for _, ip := range d.ips {
		address, err := netip.ParseAddr(ip)
		if err != nil {
			return spec, fmt.Errorf("the address of its pod: %w", err)
		}
		spec.IPs = append(spec.IPs, address)
	}
	var err error
	if spec.Token, err = d.token(""); err != nil {
		return spec, err
	}
	volumes := d.volumesToMount()
	for _, v := range volumes {
		volume, err := d.describeVolume(v, ca)
		if err != nil {
			return spec, fmt.Errorf("its volume %s: %w", v.Name, err)
		}
		spec.Volumes = append(spec.Volumes, volume)
	}
	for _, c := range d.containersToRun() {
		spec.Init = append(spec.Init, d.describeContainer(c, volumes))
	}
	last := len(spec.Init) - 1
	spec.Init, spec.Main = spec.Init[:last], spec.Init[last]
	return spec, nil
}

func (d *operatorDescriber) describeContainer(c *corev1.Container, volumes []corev1.Volume) runner.Container {
	env, _ := d.environment(&container{spec: c}) // only a copied pod can be running without all of its variables
	expand := func(words ...string) (expanded []string) {
		for _, word := range words {
			word, _ = env.expand(word)
			expanded = append(expanded, word)
		}
		return expanded
	}
	security := securitycontext.DetermineEffectiveSecurityContext(d.pod, c)
	described := runner.Container{
		Image: c.Image, Command: expand(c.Command...), Args: expand(c.Args...), WorkingDir: c.WorkingDir,
		UID: security.RunAsUser, GID: security.RunAsGroup,
		ReadOnlyRoot: ptr.Deref(security.ReadOnlyRootFilesystem, false),
	}
	for _, values := range []map[string]string{env.services(), env.values} {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			described.Env = append(described.Env, name+"="+values[name])
		}
	}
	for _, m := range c.VolumeMounts {
		if i := slices.IndexFunc(volumes, func(v corev1.Volume) bool { return v.Name == m.Name }); i >= 0 {
			subPath := cmp.Or(m.SubPath, expand(m.SubPathExpr)[0])
			mount := runner.Mount{Volume: i, Path: m.MountPath, SubPath: subPath, ReadOnly: m.ReadOnly}
			described.Mounts = append(described.Mounts, mount)
		}
	}
	return described
}

// describeVolume gives a volume that is not made from objects in the API no files. So a hostPath shows none.
func (d *operatorDescriber) describeVolume(v corev1.Volume, ca []byte) (runner.Volume, error) {
	sources, mode := kube.ProjectionsOf(v)
	if sources == nil {
		return runner.Volume{}, nil
	}
	mode = cmp.Or(mode, new(corev1.ProjectedVolumeSourceDefaultMode))
	volume := runner.Volume{Projected: true, Files: map[string]runner.File{}}
	for _, source := range sources {
		if token := source.ServiceAccountToken; token != nil {
			text, err := d.token(token.Audience)
			if err != nil {
				return volume, err
			}
			volume.Files[token.Path] = runner.File{Data: []byte(text), Mode: *mode}
			continue
		}
		if root := source.ConfigMap; root != nil && root.Name == rootcacertpublisher.RootCACertConfigMapName {
			name := corev1.ServiceAccountRootCAKey
			if len(root.Items) > 0 {
				name = root.Items[0].Path
			}
			volume.Files[name] = runner.File{Data: ca, Mode: *mode}
			continue
		}
		files, _, err := d.payload(source, mode)
		if err != nil {
			return volume, err
		}
		for name, file := range files {
			volume.Files[name] = runner.File{Data: snapshot.UsablePlaceholder(name, file.Data), Mode: file.Mode}
		}
	}
	return volume, nil
}

// token returns the same token for an audience each time.
func (d *operatorDescriber) token(audience string) (string, error) {
	if known, found := d.tokens.Load(audience); found {
		return known.(string), nil
	}
	text, err := d.kubelet.requestToken(d.pod, strings.Fields(audience), new(int64(operatorTokenSeconds)))
	if err != nil {
		return "", fmt.Errorf("requesting a token for its ServiceAccount: %w", err)
	}
	known, _ := d.tokens.LoadOrStore(audience, text)
	return known.(string), nil
}

// madeUp names what the program is given empty or as a placeholder, though the real one has content.
// A placeholder's certificate and key work, and are left out.
func (d *operatorDescriber) madeUp() []string {
	spec := &corev1.PodSpec{Volumes: d.volumesToMount()}
	var things []string
	for _, v := range spec.Volumes {
		if sources, _ := kube.ProjectionsOf(v); sources == nil && v.EmptyDir == nil {
			things = append(things, "the volume "+v.Name)
		}
	}
	for _, c := range d.containersToRun() {
		spec.Containers = append(spec.Containers, *c)
	}
	for _, used := range kube.PodReferences(spec) {
		if used.Kind != kube.KindSecret {
			continue
		}
		secret, _ := d.secret(used.Name, nil) // a missing one reads as an empty one
		for key, value := range secret.Data {
			if snapshot.IsTextPlaceholder(snapshot.UsablePlaceholder(key, value)) {
				things = append(things, used.In(d.pod.Namespace).String())
			}
		}
	}
	slices.Sort(things)
	return slices.Compact(things)
}
