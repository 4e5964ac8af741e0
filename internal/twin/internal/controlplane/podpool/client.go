package podpool

import (
	"cmp"
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// recentEvents is how many events a watch may be behind another, and still get the pods that the other has decoded.
const recentEvents = 256

// Client returns a client for informers. Its watches of pods are its own, but a pod that several such clients are sent
// is decoded only once. So nobody may change a pod from those watches. Those pods lack their managed fields.
func (p *Pool) Client(config *rest.Config) kubernetes.Interface {
	client := kubernetes.NewForConfigOrDie(config)
	// The typed clients of client-go take no serializer, so this one is put together here.
	config = rest.CopyConfig(config)
	config.GroupVersion, config.APIPath = &corev1.SchemeGroupVersion, "/api"
	config.UserAgent = cmp.Or(config.UserAgent, rest.DefaultKubernetesUserAgent())
	config.NegotiatedSerializer = sharingSerializer{scheme.Codecs.WithoutConversion(), &p.decoded}
	sharing, err := rest.RESTClientFor(config)
	if err != nil {
		panic(err) // the same configuration has just made a client
	}
	return clientset{client, typedcorev1.New(sharing)}
}

// clientset is a client in which CoreV1().Pods(namespace).Watch is that of another client.
// Each of the other types wraps one step of that chain.
type (
	clientset struct {
		kubernetes.Interface
		watcher typedcorev1.PodsGetter
	}
	coreClient struct {
		typedcorev1.CoreV1Interface
		watcher typedcorev1.PodsGetter
	}
	podClient struct {
		typedcorev1.PodInterface
		watcher typedcorev1.PodInterface
	}
)

func (c clientset) CoreV1() typedcorev1.CoreV1Interface {
	return coreClient{c.Interface.CoreV1(), c.watcher}
}

func (c coreClient) Pods(namespace string) typedcorev1.PodInterface {
	return podClient{c.CoreV1Interface.Pods(namespace), c.watcher.Pods(namespace)}
}

func (c podClient) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	return c.watcher.Watch(ctx, options)
}

type sharingSerializer struct {
	runtime.NegotiatedSerializer
	decoded *decodedPods
}

func (s sharingSerializer) DecoderToVersion(d runtime.Decoder, version runtime.GroupVersioner) runtime.Decoder {
	return sharingDecoder{s.NegotiatedSerializer.DecoderToVersion(d, version), s.decoded}
}

type sharingDecoder struct {
	next    runtime.Decoder
	decoded *decodedPods
}

func (d sharingDecoder) Decode(
	data []byte, defaults *schema.GroupVersionKind, into runtime.Object,
) (runtime.Object, *schema.GroupVersionKind, error) {
	if into != nil { // it is no event of a watch
		return d.next.Decode(data, defaults, into)
	}
	entry := d.decoded.entryFor(data)
	entry.once.Do(func() {
		object, kind, _ := d.next.Decode(data, defaults, nil) // an error comes again below
		if pod, isPod := object.(*corev1.Pod); isPod {
			pod.ManagedFields = nil
			entry.pod, entry.kind = pod, kind
		}
	})
	if entry.pod == nil {
		return d.next.Decode(data, defaults, nil)
	}
	return entry.pod, entry.kind, nil
}

// decodedPods has the pods of recent events, by their encoded form.
type decodedPods struct {
	mu sync.Mutex
	// Once newer is full, it takes the place of older.
	newer, older map[string]*decodedPod
}

type decodedPod struct {
	once sync.Once
	// pod stays nil if the data is no pod.
	pod  *corev1.Pod
	kind *schema.GroupVersionKind
}

func (d *decodedPods) entryFor(data []byte) *decodedPod {
	d.mu.Lock()
	defer d.mu.Unlock()
	if entry := cmp.Or(d.newer[string(data)], d.older[string(data)]); entry != nil {
		return entry
	}
	if d.newer == nil || len(d.newer) == recentEvents {
		d.newer, d.older = map[string]*decodedPod{}, d.newer
	}
	entry := new(decodedPod)
	d.newer[string(data)] = entry
	return entry
}
