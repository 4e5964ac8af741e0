package kubelet

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubetypes "k8s.io/kubernetes/pkg/kubelet/types"
	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/twin/internal/runtime/vfs"
)

// manifestPeriod is how soon manifests are read again after an error. Otherwise they are read when they change.
const manifestPeriod = 20 * time.Second

// writeManifest writes a static pod's manifest on the node, with the files that it needs, and returns its text.
func (k *kubelet) writeManifest(pod *corev1.Pod) string {
	k.installComponent(pod)
	text, _ := yaml.Marshal(&corev1.Pod{ // marshalling a pod cannot fail
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Namespace: pod.Namespace, Labels: pod.Labels},
		Spec:       pod.Spec,
	})
	name := path.Join(manifestsDir, pod.Name+".yaml")
	if _, err := k.host.System.Files.Stat(name); err == nil {
		name = path.Join(manifestsDir, pod.Name+"."+pod.Namespace+".yaml")
	}
	k.host.Root.Put(name, vfs.NewFile(string(text), 0o600))
	return string(text)
}

// writeCopiedManifest writes the manifest that a copied mirror pod must have come from.
func (k *kubelet) writeCopiedManifest(mirror *corev1.Pod) {
	pod := mirror.DeepCopy()
	pod.Name = strings.TrimSuffix(pod.Name, "-"+k.name)
	pod.Spec.NodeName = ""
	text := k.writeManifest(pod)
	k.copiedMirrors[text] = mirror
}

// watchManifests keeps the static pods in step with their manifests until the process ends.
// It mirrors the source in k8s.io/kubernetes/pkg/kubelet/config/file.go.
func (k *kubelet) watchManifests(process *kubeletProcess) {
	dir := process.config.StaticPodPath
	for sleep(process.ctx, noticeDelay) {
		var wanted []*corev1.Pod
		var readErr error
		if dir != "" {
			// The parent is watched too, since the directory itself may be removed and made again.
			k.host.Root.Ensure(path.Dir(dir)).Watch(k.manifestsChanged.raise)
			if k.host.System.FileExists(dir) {
				k.host.Root.Ensure(dir).Watch(k.manifestsChanged.raise)
			}
			wanted, readErr = k.readManifests(dir)
		}
		syncErr := k.syncStaticPods(process.ctx, wanted)
		var retry time.Time
		if err := errors.Join(readErr, syncErr); err != nil {
			k.logf(`"Could not process manifest file" err=%q`, err)
			retry = time.Now().Add(manifestPeriod)
		}
		k.manifestsChanged.wait(process.ctx, retry)
	}
}

// readManifests returns the mirror pods of the manifests in dir that can be read, and the errors of the others.
func (k *kubelet) readManifests(dir string) (pods []*corev1.Pod, errs error) {
	entries, errs := k.host.System.Files.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		file := path.Join(dir, entry.Name())
		pod, err := k.readManifest(file)
		if err != nil {
			errs = errors.Join(errs, fmt.Errorf("%s: couldn't parse as pod: %w", file, err))
			continue
		}
		pods = append(pods, pod)
	}
	return pods, errs
}

// readManifest returns the mirror pod of a manifest. A copied manifest that has not been edited gives the copied mirror
// pod, so that it keeps its hash.
func (k *kubelet) readManifest(file string) (*corev1.Pod, error) {
	text, err := k.host.System.Files.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var pod corev1.Pod
	if err := decodeYAML(text, &pod); err != nil {
		return nil, err
	}
	if pod.APIVersion != "v1" || pod.Kind != "Pod" {
		return nil, errors.New("it is not a v1 Pod")
	}
	if copied := k.copiedMirrors[text]; copied != nil {
		mirror := copied.DeepCopy()
		mirror.OwnerReferences = k.mirrorOwners()
		return mirror, nil
	}
	hash := fmt.Sprintf("%.16x", sha256.Sum256([]byte(k.name+pod.String())))
	return k.mirrorPod(&pod, hash), nil
}

// staticHash returns the hash of the manifest that a mirror pod was made from.
func staticHash(pod *corev1.Pod) string { return pod.Annotations[kubetypes.ConfigMirrorAnnotationKey] }

// syncStaticPods stops the static pods that are not wanted. It creates the mirror of each wanted pod once the previous
// pod of that name has gone.
func (k *kubelet) syncStaticPods(ctx context.Context, wanted []*corev1.Pod) (errs error) {
	for _, w := range k.allWorkers() {
		isSame := func(pod *corev1.Pod) bool {
			return podKey(pod) == podKey(w.initialPod) && staticHash(pod) == staticHash(w.initialPod)
		}
		if isMirror(w.initialPod) && !slices.ContainsFunc(wanted, isSame) {
			w.requestStop(&stopRequest{deleteMirror: true})
		}
	}
	for _, pod := range wanted {
		if k.worker(pod) != nil {
			continue
		}
		_, err := k.fleet.nodes.Get(k.name)
		if err == nil {
			_, err = k.createMirror(ctx, pod)
		}
		if !apierrors.IsAlreadyExists(err) {
			errs = errors.Join(errs, err)
		}
	}
	return errs
}
