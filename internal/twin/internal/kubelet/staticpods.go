package kubelet

import (
	"cmp"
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

// manifestPeriod is how soon manifests are read again after a problem. Otherwise a change prompts that.
const manifestPeriod = 20 * time.Second

// writeManifest puts a static pod's file on the machine, and returns its text.
func (k *kubelet) writeManifest(pod *corev1.Pod) string {
	text, _ := yaml.Marshal(&corev1.Pod{ // a pod always can be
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

// seedManifest writes the file that a copied mirror pod must have come from.
func (k *kubelet) writeCopiedManifest(mirror *corev1.Pod) {
	pod := mirror.DeepCopy()
	pod.Name, pod.Spec.NodeName = strings.TrimSuffix(pod.Name, "-"+k.name), ""
	k.copiedMirrors[k.writeManifest(pod)] = mirror
}

// followManifests keeps the static pods as their files have them.
func (k *kubelet) watchManifests(process *kubeletProcess) {
	for dir := process.config.StaticPodPath; sleep(process.ctx, noticeDelay); {
		var wanted []*corev1.Pod
		var unread error
		if dir != "" {
			k.host.Root.Ensure(path.Dir(dir)).Watch(k.manifestsChanged.raise)
			if k.host.System.FileExists(dir) {
				k.host.Root.Ensure(dir).Watch(k.manifestsChanged.raise)
			}
			wanted, unread = k.readManifests(dir)
		}
		var retry time.Time
		if err := errors.Join(unread, k.syncStaticPods(process.ctx, wanted)); err != nil {
			k.logf(`"Could not process manifest file" err=%q`, err)
			retry = time.Now().Add(manifestPeriod)
		}
		k.manifestsChanged.wait(process.ctx, retry)
	}
}

// readManifests returns the mirror pods for the files in dir that can be read.
func (k *kubelet) readManifests(dir string) (pods []*corev1.Pod, problems error) {
	files := k.host.System.Files
	entries, problems := files.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		var pod corev1.Pod
		text, err := files.ReadFile(path.Join(dir, entry.Name()))
		if err = cmp.Or(err, decodeYAML(text, &pod)); err == nil && (pod.APIVersion != "v1" || pod.Kind != "Pod") {
			err = errors.New("it is not a v1 Pod")
		}
		switch {
		case err != nil:
			problems = errors.Join(problems, fmt.Errorf("%s: couldn't parse as pod: %w", path.Join(dir, entry.Name()), err))
		case k.copiedMirrors[text] != nil:
			mirror := k.copiedMirrors[text].DeepCopy()
			mirror.OwnerReferences = k.staticPod(&pod, "").OwnerReferences
			pods = append(pods, mirror)
		default:
			pods = append(pods, k.staticPod(&pod, fmt.Sprintf("%.16x", sha256.Sum256([]byte(k.name+pod.String())))))
		}
	}
	return pods, problems
}

func staticHash(pod *corev1.Pod) string { return pod.Annotations[kubetypes.ConfigMirrorAnnotationKey] }

// keepStaticPods ends those that are not wanted, and starts the others once their predecessors have gone.
func (k *kubelet) syncStaticPods(ctx context.Context, wanted []*corev1.Pod) (problems error) {
	for _, w := range k.allWorkers() {
		if isMirror(w.initialPod) && !slices.ContainsFunc(wanted, func(pod *corev1.Pod) bool {
			return podKey(pod) == podKey(w.initialPod) && staticHash(pod) == staticHash(w.initialPod)
		}) {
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
			problems = errors.Join(problems, err)
		}
	}
	return problems
}
