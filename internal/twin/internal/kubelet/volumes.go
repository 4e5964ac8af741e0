package kubelet

import (
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/kubelet/events"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/kube/drivers"
)

const (
	// A failed mount has the back-off of
	// k8s.io/kubernetes/pkg/util/goroutinemap/exponentialbackoff/exponential_backoff.go.
	firstMountRetry = 500 * time.Millisecond
	maxMountRetry   = 122 * time.Second
	// attachPoll is how often a pod looks whether its volumes have been attached.
	attachPoll = time.Second
)

// mounts is the state of a pod's volumes.
type mounts struct {
	// done is set once all the volumes are mounted.
	done bool
	// backOff is the delay after the last failure, and retry is when that is over.
	backOff time.Duration
	retry   time.Time
	// attachable has the volumes that the Node lists as in use for this pod.
	attachable []corev1.UniqueVolumeName
	// contents has, by name, the volumes whose files have been needed.
	contents map[string]*volume
}

// mountVolumes returns when to try again, or the zero time once all volumes are mounted. A mounted volume stays
// mounted, even if its source is deleted. It mirrors WaitForAttachAndMount in
// k8s.io/kubernetes/pkg/kubelet/volumemanager/volume_manager.go.
func (w *worker) mountVolumes() time.Time {
	m := &w.mounts
	if m.done {
		w.refreshVolumes()
		return time.Time{}
	}
	if time.Now().Before(m.retry) {
		return m.retry
	}
	failed := false
	for _, v := range w.pod.Spec.Volumes {
		if err := errors.Join(w.checkVolumePlugin(v), w.useClaim(v)); err != nil {
			failed = true
			w.warn(events.FailedMountVolume, "Unable to attach or mount volumes: unmounted volumes=[%s], "+
				"unattached volumes=[], failed to process volumes=[%s]: %v", v.Name, v.Name, err)
		} else if err := w.setUp(v); err != nil {
			failed = true
			w.warn(events.FailedMountVolume, "MountVolume.SetUp failed for volume %q : %v", v.Name, err)
		}
	}
	if failed {
		m.backOff = min(max(2*m.backOff, firstMountRetry), maxMountRetry)
		m.retry = time.Now().Add(m.backOff)
		return m.retry
	}
	attached := w.kubelet.node().Status.VolumesAttached
	for _, name := range m.attachable {
		if !slices.ContainsFunc(attached, func(a corev1.AttachedVolume) bool { return a.Name == name }) {
			return time.Now().Add(attachPoll)
		}
	}
	m.done = true
	return time.Time{}
}

// setUp returns the error of a volume whose ConfigMap, Secret, key or CSI driver is missing.
// Other volumes are assumed to mount.
func (w *worker) setUp(v corev1.Volume) error {
	if source := w.hostPathOf(v); source != nil {
		if err := w.kubelet.checkHostPath(source); err != nil {
			return err
		}
	}
	switch {
	case v.HostPath != nil && !isMirror(w.pod):
		w.kubelet.fleet.Assumed.Note("These host paths exist on the nodes", v.HostPath.Path)
	case v.CSI != nil:
		w.kubelet.fleet.Assumed.Note("These CSI drivers mount their inline volumes", v.CSI.Driver)
	}
	if source, _ := w.csiSource(v); source != nil { // useClaim reports a claim that cannot be used
		return w.setUpCSI(source)
	}
	_, err := w.project(v)
	return err
}

// setUpCSI has the errors of SetUpAt in k8s.io/kubernetes/pkg/volume/csi/csi_mounter.go.
func (w *worker) setUpCSI(source *corev1.CSIPersistentVolumeSource) error {
	err := w.kubelet.checkCSIDriver(source.Driver)
	if err != nil && !drivers.ComesWithNodeOf(w.pod, source.Driver) {
		return fmt.Errorf("kubernetes.io/csi: mounter.SetUpAt failed to get CSI client: %w", err)
	}
	for _, ref := range drivers.MountSecrets(source) {
		if _, err := w.kubelet.fleet.secrets.Secrets(ref.Namespace).Get(ref.Name); err != nil {
			return fmt.Errorf("kubernetes.io/csi: failed to find the secret %s in the namespace %s with error: %w",
				ref.Name, ref.Namespace, err)
		}
	}
	return nil
}

// claimName returns the name of a volume's PersistentVolumeClaim, or "" if it has none.
func (w *worker) claimName(v corev1.Volume) string { return drivers.ClaimName(w.pod, &v) }

// useClaim checks a volume's PersistentVolumeClaim, if it has one. If the volume needs attaching, useClaim lists it in
// the Node's volumesInUse.
func (w *worker) useClaim(v corev1.Volume) error {
	source, err := w.csiSource(v)
	if err != nil {
		return fmt.Errorf("error processing PVC %s/%s: %w", w.pod.Namespace, w.claimName(v), err)
	}
	if source == nil || v.CSI != nil {
		return nil
	}
	driver, err := w.kubelet.fleet.drivers.Get(source.Driver)
	needsAttaching := err != nil || ptr.Deref(driver.Spec.AttachRequired, true)
	name := drivers.AttachedName(source.Driver, source.VolumeHandle)
	if needsAttaching && !slices.Contains(w.mounts.attachable, name) {
		w.mounts.attachable = append(w.mounts.attachable, name)
		w.kubelet.countUse(name, +1)
	}
	return nil
}

// csiSource returns a volume as its CSI driver sees it, or nil if it has none. Its errors are those of getPVCExtractPV
// in k8s.io/kubernetes/pkg/kubelet/volumemanager/populator/desired_state_of_world_populator.go.
func (w *worker) csiSource(v corev1.Volume) (*corev1.CSIPersistentVolumeSource, error) {
	namespace, f := w.pod.Namespace, w.kubelet.fleet
	if v.CSI != nil {
		source := &corev1.CSIPersistentVolumeSource{Driver: v.CSI.Driver}
		if secret := v.CSI.NodePublishSecretRef; secret != nil {
			source.NodePublishSecretRef = &corev1.SecretReference{Namespace: namespace, Name: secret.Name}
		}
		return source, nil
	}
	if w.claimName(v) == "" {
		return drivers.MigratedSourceOf(&v, namespace), nil
	}
	claim, err := f.claims.PersistentVolumeClaims(namespace).Get(w.claimName(v))
	if err != nil {
		return nil, fmt.Errorf("failed to fetch PVC from API server: %w", err)
	}
	if claim.Status.Phase != corev1.ClaimBound {
		return nil, errors.New("PVC is not bound")
	}
	volume, err := f.volumes.Get(claim.Spec.VolumeName)
	if err != nil {
		return nil, err
	}
	return drivers.SourceOf(volume), nil
}

// unmountVolumes takes the pod's volumes out of the Node's volumesInUse, and frees its emptyDirs.
func (w *worker) unmountVolumes() {
	for _, name := range w.mounts.attachable {
		w.kubelet.countUse(name, -1)
	}
	for _, v := range w.pod.Spec.Volumes {
		if files := w.mounts.contents[v.Name]; files != nil && v.EmptyDir != nil {
			files.Discard()
		}
	}
	w.mounts = mounts{}
}

// countUse adds to the number of pods that use a volume, and has the Node's status brought up to date.
func (k *kubelet) countUse(name corev1.UniqueVolumeName, pods int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.volumesInUse[name] += pods
	if k.volumesInUse[name] == 0 {
		delete(k.volumesInUse, name)
	}
	k.statusStale.raise()
}
