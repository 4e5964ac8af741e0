package kubelet

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/flowcontrol"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
	"k8s.io/kubernetes/pkg/credentialprovider"
	kubecontainer "k8s.io/kubernetes/pkg/kubelet/container"
	"k8s.io/kubernetes/pkg/kubelet/events"
	"k8s.io/kubernetes/pkg/kubelet/images"
	"k8s.io/kubernetes/pkg/kubelet/images/pullmanager"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/internal/behaviour"
)

const (
	pullTime       = 1200 * time.Millisecond
	registryLookup = 300 * time.Millisecond // a pull that downloads nothing
	imageSize      = 50 << 20
	imagesReported = 50
)

// imageStore is the runtime's images, under upstream's image manager.
type imageStore struct {
	kubecontainer.ImageService // the manager calls only the methods below

	behaviour *behaviour.Model
	platform  string
	mu        sync.Mutex
	present   map[string]bool
	listed    []corev1.ContainerImage
}

func newImageStore(model *behaviour.Model, node *corev1.Node) *imageStore {
	info := node.Status.NodeInfo
	s := &imageStore{behaviour: model, present: map[string]bool{}, listed: node.Status.Images, platform: info.OperatingSystem + "/" + info.Architecture}
	for _, image := range s.listed {
		for _, name := range image.Names {
			s.present[name] = true
		}
	}
	return s
}

// keep notes an image that a copied pod has run. A node lists only its largest.
func (s *imageStore) keep(image string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.present[kube.QualifiedImage(image)] = true
}

// manager pulls one image at a time. Upstream's serial mode would do the same
// with a goroutine that cannot be stopped.
func (s *imageStore) manager(recorder record.EventRecorder) images.ImageManager {
	return images.NewImageManager(recorder, &credentialprovider.BasicDockerKeyring{}, s, &pullmanager.NoopImagePullManager{},
		flowcontrol.NewBackOff(initialBackOff, maxBackOff), false, new(int32(1)), 0, 0, noopPullTimeRecorder{})
}

// asWritten is the context key for an image's name as the pod gives it, which
// is what assumptions match. The manager passes on only a completed name.
type imageAsWrittenKey struct{}

// ensureImage returns the ID of c's image once it is on the node.
func (w *worker) ensureImage(ctx context.Context, c *container) (string, *corev1.ContainerStateWaiting) {
	sandbox := &runtimeapi.PodSandboxConfig{Metadata: &runtimeapi.PodSandboxMetadata{}}
	id, message, err := w.kubelet.imageManager.EnsureImageExists(context.WithValue(ctx, imageAsWrittenKey{}, c.spec.Image),
		w.ref(c), w.pod, c.spec.Image, nil, sandbox, "", c.spec.ImagePullPolicy)
	if err == nil {
		return id, nil
	}
	w.event(c, corev1.EventTypeWarning, events.FailedToCreateContainer, "Error: %v", err)
	w.noteMissingPullSecrets()
	return "", &corev1.ContainerStateWaiting{Reason: err.Error(), Message: message}
}

func (w *worker) noteMissingPullSecrets() {
	var missing []string
	for _, ref := range w.pod.Spec.ImagePullSecrets {
		if _, err := w.kubelet.fleet.secrets.Secrets(w.pod.Namespace).Get(ref.Name); err != nil {
			missing = append(missing, ref.Name)
		}
	}
	if len(missing) > 0 {
		w.kubelet.recorder.Eventf(w.pod, corev1.EventTypeWarning, "FailedToRetrieveImagePullSecret",
			"Unable to retrieve some image pull secrets (%s); attempting to pull the image may not succeed.", strings.Join(missing, ", "))
	}
}

func (s *imageStore) GetImageRef(_ context.Context, image kubecontainer.ImageSpec) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if name := kube.QualifiedImage(image.Image); s.present[name] {
		return imageID(name), nil
	}
	return "", nil
}

func (s *imageStore) PullImage(ctx context.Context, image kubecontainer.ImageSpec, _ []credentialprovider.TrackedAuthConfig, _ *runtimeapi.PodSandboxConfig) (string, *credentialprovider.TrackedAuthConfig, error) {
	name := kube.QualifiedImage(image.Image)
	written, _ := ctx.Value(imageAsWrittenKey{}).(string)
	sleep(ctx, registryLookup)
	switch known := s.behaviour.Image(written, s.platform); {
	case known.NoSuchPlatform:
		return "", nil, status.Errorf(codes.NotFound, "failed to pull and unpack image %q: no match for platform in manifest: not found", name)
	case known.Missing:
		return "", nil, status.Errorf(codes.NotFound, "failed to pull and unpack image %q: failed to resolve reference %q: %s: not found", name, name, name)
	}
	if id, _ := s.GetImageRef(ctx, image); id != "" {
		return id, nil, nil
	}
	sleep(ctx, pullTime-registryLookup)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.present[name] = true
	if len(s.listed) < imagesReported {
		s.listed = append(slices.Clip(s.listed), corev1.ContainerImage{Names: []string{name}, SizeBytes: imageSize})
	}
	return imageID(name), nil, nil
}

func (s *imageStore) GetImageSize(context.Context, kubecontainer.ImageSpec) (uint64, error) {
	return imageSize, nil
}

func (s *imageStore) list() []corev1.ContainerImage {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.listed
}

func imageID(name string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(name))) }

type noopPullTimeRecorder struct{}

func (noopPullTimeRecorder) RecordImageStartedPulling(types.UID)  {}
func (noopPullTimeRecorder) RecordImageFinishedPulling(types.UID) {}
