package kubelet

import (
	"context"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"
	"testing/iotest"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/kubernetes/pkg/volume/configmap"
	"k8s.io/kubernetes/pkg/volume/secret"
	volumeutil "k8s.io/kubernetes/pkg/volume/util"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/vfs"
)

// volume holds the files of one of a pod's volumes.
type volume struct {
	*vfs.Node
	// projected is set if the files are made from objects in the API.
	projected bool
	// partial, if set, says what else the real volume would hold.
	partial atomic.Pointer[string]
}

// applicationFiles describes what a container that is not simulated might have written.
const applicationFiles = "the files of an application"

// lacks says what the real volume might hold that this one does not. It returns "" if this one is complete.
func (v *volume) lacks() string { return ptr.Deref(v.partial.Load(), "") }

func mountsVolume(c *corev1.Container, name string) bool {
	return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == name })
}

// volume returns a volume's files, which are made when they are first needed.
func (w *worker) volume(v corev1.Volume) *volume {
	// A path of the node is looked up for each container, since another file may have taken its place.
	hostPath := w.hostPathOf(v)
	if known := w.mounts.contents[v.Name]; known != nil && hostPath == nil {
		return known
	}
	made, lacks := &volume{Node: vfs.NewDir(0o777)}, "what a volume holds"
	files, _ := w.project(v) // a mounted volume may have lost its source since
	switch {
	case files != nil:
		made.Node, made.projected, lacks = files, true, ""
	case v.EmptyDir != nil:
		lacks = ""
	case hostPath != nil:
		made.Node, lacks = w.kubelet.filesAt(hostPath), "the files of a node"
	case w.claimName(v) != "":
		made.Node = w.kubelet.fleet.filesOfClaim(w.pod.Namespace, w.claimName(v))
	}
	// A lab that is not a copy has no real volumes behind it, so nothing is missing from its own.
	if !w.kubelet.fleet.Lab || w.kubelet.fleet.Copied {
		made.partial.Store(&lacks)
	}
	if w.mounts.contents == nil {
		w.mounts.contents = map[string]*volume{}
	}
	w.mounts.contents[v.Name] = made
	return made
}

// filesOfClaim returns the files of a PersistentVolumeClaim, which outlast the pods that mount it.
func (f *Fleet) filesOfClaim(namespace, claimName string) *vfs.Node {
	var uid types.UID
	if claim, err := f.claims.PersistentVolumeClaims(namespace).Get(claimName); err == nil {
		uid = claim.UID
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.claimFiles[uid] == nil {
		f.claimFiles[uid] = vfs.NewDir(0o777)
	}
	return f.claimFiles[uid]
}

// dropClaimFiles frees the files of a PersistentVolumeClaim when it is deleted.
func (f *Fleet) dropClaimFiles(claim *corev1.PersistentVolumeClaim, event watch.EventType) {
	if event != watch.Deleted {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if files := f.claimFiles[claim.UID]; files != nil {
		files.Discard()
	}
	delete(f.claimFiles, claim.UID)
}

// markEmptyDirsPartial notes that a container which is not simulated may have written to the emptyDirs that it mounts.
func (w *worker) markEmptyDirsPartial(c *container) {
	for _, v := range w.pod.Spec.Volumes {
		if v.EmptyDir != nil && mountsVolume(c.spec, v.Name) {
			w.volume(v).partial.Store(new(applicationFiles))
		}
	}
}

// emptyDirs returns, by name, the files of the emptyDirs that have been needed so far.
func (w *worker) emptyDirs() map[string]*vfs.Node {
	dirs := map[string]*vfs.Node{}
	for _, v := range w.pod.Spec.Volumes {
		if known := w.mounts.contents[v.Name]; known != nil && v.EmptyDir != nil {
			dirs[v.Name] = known.Node
		}
	}
	return dirs
}

// refreshVolumes brings the files of projected volumes up to date. A volume whose source has gone keeps its files.
func (w *worker) refreshVolumes() {
	for _, v := range w.pod.Spec.Volumes {
		if known := w.mounts.contents[v.Name]; known != nil && known.projected {
			if files, err := w.project(v); err == nil {
				known.Replace(files)
			}
		}
	}
	for _, c := range w.containers {
		if c.running() && c.run.onRefresh != nil {
			c.run.onRefresh()
		}
	}
}

// project returns the files of a volume that is made from objects in the API, and nil for any other volume. With an
// error it returns the files made so far. It mirrors collectData in
// k8s.io/kubernetes/pkg/volume/projected/projected.go.
func (w *worker) project(v corev1.Volume) (*vfs.Node, error) {
	sources, mode := kube.ProjectionsOf(v)
	if sources == nil {
		return nil, nil
	}
	if mode == nil {
		mode = new(corev1.ProjectedVolumeSourceDefaultMode)
	}
	dir := vfs.NewDir(0o755)
	for _, source := range sources {
		files, standIn, err := w.payload(source, mode)
		if err != nil {
			return dir, err
		}
		for name, file := range files {
			dir.Put(name, vfs.NewFile(string(file.Data), fs.FileMode(file.Mode)).StandingInFor(standIn))
		}
		if token := source.ServiceAccountToken; token != nil {
			dir.Put(token.Path, w.tokenFile(token))
		}
	}
	return dir, nil
}

// payload returns the files of one source of a projected volume. If their content is made up, standIn says for what.
func (w *worker) payload(
	source corev1.VolumeProjection, mode *int32,
) (files map[string]volumeutil.FileProjection, standIn string, err error) {
	switch {
	case source.ConfigMap != nil:
		s := source.ConfigMap
		object, err := w.configMap(s.Name, s.Optional)
		if err != nil {
			return nil, "", err
		}
		files, err = configmap.MakePayload(s.Items, object, mode, nil, !required(s.Optional))
		return files, "", err
	case source.Secret != nil:
		s := source.Secret
		object, err := w.secret(s.Name, s.Optional)
		if err != nil {
			return nil, "", err
		}
		files, err = secret.MakePayload(s.Items, object, mode, nil, !required(s.Optional))
		return files, w.kubelet.fleet.secretStandIn(), err
	case source.ClusterTrustBundle != nil:
		files, err = w.trustBundleFiles(source.ClusterTrustBundle, *mode)
		return files, "", err
	case source.PodCertificate != nil:
		files, err = w.podCertificateFiles(source.PodCertificate, *mode)
		return files, "a pod certificate", err
	case source.DownwardAPI != nil:
		files = map[string]volumeutil.FileProjection{}
		for _, item := range source.DownwardAPI.Items {
			value := w.downwardAPIValue(item.FieldRef, item.ResourceFieldRef, "")
			files[item.Path] = volumeutil.FileProjection{Data: []byte(value), Mode: ptr.Deref(item.Mode, *mode)}
		}
	}
	return files, "", nil
}

// tokenFile returns a file that requests a ServiceAccount token whenever it is read. So the token is never stale, and
// costs nothing until it is needed.
func (w *worker) tokenFile(source *corev1.ServiceAccountTokenProjection) *vfs.Node {
	k, pod := w.kubelet, w.pod
	return vfs.NewDevice(vfs.Device{Open: func() io.Reader {
		token, err := k.requestToken(pod, strings.Fields(source.Audience), source.ExpirationSeconds)
		if err != nil {
			return iotest.ErrReader(err)
		}
		return strings.NewReader(token)
	}})
}

// requestToken returns a new token of a pod's ServiceAccount, which is bound to the pod.
func (k *kubelet) requestToken(pod *corev1.Pod, audiences []string, seconds *int64) (string, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		Audiences:         audiences,
		ExpirationSeconds: seconds,
		BoundObjectRef: &authenticationv1.BoundObjectReference{
			APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID,
		},
	}}
	issued, err := k.client.CoreV1().ServiceAccounts(pod.Namespace).
		CreateToken(context.Background(), pod.Spec.ServiceAccountName, request, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return issued.Status.Token, nil
}
