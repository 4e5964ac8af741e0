package kubelet

import (
	"cmp"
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

	"github.com/kubedry/kubedry/internal/twin/internal/runtime/vfs"
)

// volume is the files of one of a pod's volumes.
type volume struct {
	*vfs.Node
	projected bool
	// partial, if set, says what else the real one would hold.
	partial atomic.Pointer[string]
}

// applicationFiles is what a container that is not simulated might have written.
const applicationFiles = "the files of an application"

func (v *volume) lacks() string { return ptr.Deref(v.partial.Load(), "") }

func mountsVolume(c *corev1.Container, name string) bool {
	return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == name })
}

// volume returns a volume's files, which are made when they are first needed.
func (w *worker) volume(v corev1.Volume) *volume {
	if known := w.mounts.contents[v.Name]; known != nil {
		return known
	}
	made, lacks := &volume{Node: vfs.NewDir(0o777)}, "what a volume holds"
	switch files, _ := w.project(v); { // one that is mounted may have lost its source since
	case files != nil:
		made.Node, made.projected, lacks = files, true, ""
	case v.EmptyDir != nil:
		lacks = ""
	case v.HostPath != nil:
		made.Node, lacks = w.kubelet.host.Root.Ensure(v.HostPath.Path), "the files of a node"
	case w.claimName(v) != "":
		made.Node = w.kubelet.fleet.filesOfClaim(w.pod.Namespace, w.claimName(v))
	}
	if v.EmptyDir != nil || !w.kubelet.fleet.Lab || w.kubelet.fleet.Copied {
		made.partial.Store(&lacks)
	}
	if w.mounts.contents == nil {
		w.mounts.contents = map[string]*volume{}
	}
	w.mounts.contents[v.Name] = made
	return made
}

// disk returns what a claim holds, which outlasts its pods.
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

func (f *Fleet) dropClaimFiles(claim *corev1.PersistentVolumeClaim, how watch.EventType) {
	if how == watch.Deleted {
		f.mu.Lock()
		defer f.mu.Unlock()
		if files := f.claimFiles[claim.UID]; files != nil {
			files.Discard()
		}
		delete(f.claimFiles, claim.UID)
	}
}

// cedeVolumes notes that a container which is not simulated may write to its emptyDirs.
func (w *worker) markEmptyDirsPartial(c *container) {
	for _, v := range w.pod.Spec.Volumes {
		if v.EmptyDir != nil && mountsVolume(c.spec, v.Name) {
			w.volume(v).partial.Store(new(applicationFiles))
		}
	}
}

func (w *worker) emptyDirs() map[string]*vfs.Node {
	dirs := map[string]*vfs.Node{}
	for _, v := range w.pod.Spec.Volumes {
		if known := w.mounts.contents[v.Name]; known != nil && v.EmptyDir != nil {
			dirs[v.Name] = known.Node
		}
	}
	return dirs
}

// refreshVolumes lets mounted files follow their sources, for as long as those exist.
func (w *worker) refreshVolumes() {
	for _, v := range w.pod.Spec.Volumes {
		if known := w.mounts.contents[v.Name]; known != nil && known.projected {
			if files, err := w.project(v); err == nil {
				known.Replace(files)
			}
		}
	}
}

// projections returns a volume's sources in the API and their files' mode, or nothing if it is of another kind.
func projections(v corev1.Volume) ([]corev1.VolumeProjection, *int32) {
	switch {
	case v.ConfigMap != nil:
		s := v.ConfigMap
		return []corev1.VolumeProjection{{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: s.LocalObjectReference, Items: s.Items, Optional: s.Optional}}}, s.DefaultMode
	case v.Secret != nil:
		s := v.Secret
		return []corev1.VolumeProjection{{Secret: &corev1.SecretProjection{LocalObjectReference: corev1.LocalObjectReference{Name: s.SecretName}, Items: s.Items, Optional: s.Optional}}}, s.DefaultMode
	case v.DownwardAPI != nil:
		return []corev1.VolumeProjection{{DownwardAPI: &corev1.DownwardAPIProjection{Items: v.DownwardAPI.Items}}}, v.DownwardAPI.DefaultMode
	case v.Projected != nil:
		return v.Projected.Sources, v.Projected.DefaultMode
	}
	return nil, nil
}

// project returns the files of a volume that is made from the API, and nil for any other.
func (w *worker) project(v corev1.Volume) (*vfs.Node, error) {
	sources, mode := projections(v)
	if sources == nil {
		return nil, nil
	}
	mode, dir := cmp.Or(mode, new(corev1.ProjectedVolumeSourceDefaultMode)), vfs.NewDir(0o755)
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

func (w *worker) payload(source corev1.VolumeProjection, mode *int32) (files map[string]volumeutil.FileProjection, standIn string, err error) {
	switch {
	case source.ConfigMap != nil:
		s := source.ConfigMap
		held, missing := w.configMap(s.Name, s.Optional)
		files, err = configmap.MakePayload(s.Items, held, mode, nil, !required(s.Optional))
		return files, "", cmp.Or(missing, err)
	case source.Secret != nil:
		s := source.Secret
		held, missing := w.secret(s.Name, s.Optional)
		files, err = secret.MakePayload(s.Items, held, mode, nil, !required(s.Optional))
		return files, w.kubelet.fleet.secretStandIn(), cmp.Or(missing, err)
	case source.DownwardAPI != nil:
		files = map[string]volumeutil.FileProjection{}
		for _, item := range source.DownwardAPI.Items {
			files[item.Path] = volumeutil.FileProjection{Data: []byte(w.downwardAPIValue(item.FieldRef, item.ResourceFieldRef, "")), Mode: ptr.Deref(item.Mode, *mode)}
		}
	}
	return files, "", nil
}

// tokenFile asks for a token whenever it is read, so that it is never stale and costs nothing until then.
func (w *worker) tokenFile(s *corev1.ServiceAccountTokenProjection) *vfs.Node {
	client, pod := w.kubelet.client, w.pod
	return vfs.NewDevice(vfs.Device{Open: func() io.Reader {
		issued, err := client.CoreV1().ServiceAccounts(pod.Namespace).CreateToken(context.Background(), pod.Spec.ServiceAccountName, &authenticationv1.TokenRequest{
			Spec: authenticationv1.TokenRequestSpec{
				Audiences: strings.Fields(s.Audience), ExpirationSeconds: s.ExpirationSeconds,
				BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID},
			},
		}, metav1.CreateOptions{})
		if err != nil {
			return iotest.ErrReader(err)
		}
		return strings.NewReader(issued.Status.Token)
	}})
}
