package behaviour

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/registry"
)

// anyPlatform stands for the platform of an image that is only mounted, or whose node is not known.
const anyPlatform = ""

// images has what the source shows of its images. A registry is asked only about the rest.
type images struct {
	// platforms has, by qualified name, the platforms on which the source has each image.
	platforms map[string]sets.Set[string]
	// repositories has the repositories of those images.
	repositories sets.Set[string]
	users        imageUsers
	logins       imageLogins

	mu     sync.Mutex
	lookUp func(registry.Query) registry.Image
	// early has the subjects of the queries that were made before UseRegistry. Those are a part of the source.
	early sets.Set[registry.Query]
	moves map[moveKey]kube.ImageMove
}

type moveKey struct {
	workload        kube.Ref
	image, platform string
}

// PlatformOf returns the platform of a node, such as linux/amd64.
func PlatformOf(node *corev1.Node) string {
	info := node.Status.NodeInfo
	system := cmp.Or(info.OperatingSystem, node.Labels[corev1.LabelOSStable], "linux")
	return system + "/" + cmp.Or(info.Architecture, node.Labels[corev1.LabelArchStable], "amd64")
}

func (i *images) learn(source Source) {
	i.platforms, i.repositories = map[string]sets.Set[string]{}, sets.New[string]()
	add := func(image, platform string) {
		name := kube.QualifiedImage(image)
		if i.platforms[name] == nil {
			i.platforms[name] = sets.New[string]()
			i.repositories.Insert(kube.RepositoryOf(name))
		}
		i.platforms[name].Insert(platform)
	}
	platformOf := map[string]string{}
	onNodes := map[string]sets.Set[string]{} // nodes list the same images, and a name is slow to parse
	for _, node := range snapshot.All[*corev1.Node](source.Objects) {
		platform := PlatformOf(node)
		platformOf[node.Name] = platform
		if onNodes[platform] == nil {
			onNodes[platform] = sets.New[string]()
		}
		for _, image := range node.Status.Images {
			onNodes[platform].Insert(image.Names...)
		}
	}
	for platform, names := range onNodes {
		for name := range names {
			add(name, platform)
		}
	}
	for _, pod := range source.Pods {
		for _, c := range containersThatRan(pod) {
			add(c.Image, platformOf[pod.Spec.NodeName])
		}
		for _, image := range mountedImages(pod) {
			add(image, anyPlatform)
		}
	}
	i.users = learnUsers(source)
	i.logins = learnLogins(source, i.repositories)
}

// containersThatRan also returns all the containers of a running pod whose container statuses were left out of a dump.
func containersThatRan(pod *corev1.Pod) []*corev1.Container {
	var ran []*corev1.Container
	for c := range podutil.ContainerIter(&pod.Spec, podutil.InitContainers|podutil.Containers) {
		status := kube.ContainerStatusOf(pod, c.Name)
		if hasRun(status) || status.Name == "" && pod.Status.Phase == corev1.PodRunning {
			ran = append(ran, c)
		}
	}
	return ran
}

// mountedImages returns the images of the image volumes of a pod that has started.
func mountedImages(pod *corev1.Pod) []string {
	var mounted []string
	for _, v := range pod.Spec.Volumes {
		if v.Image != nil && pod.Status.Phase != corev1.PodPending {
			mounted = append(mounted, v.Image.Reference)
		}
	}
	return mounted
}

// UseRegistry has lookUp called for every question that neither the source answers, nor has been asked so far.
func (m *Model) UseRegistry(lookUp func(registry.Query) registry.Image) {
	m.images.mu.Lock()
	defer m.images.mu.Unlock()
	m.images.lookUp = lookUp
}

// ask returns the registry's answer, or the zero Image if the registry is not to be asked.
func (i *images) ask(q registry.Query) registry.Image {
	subject := q
	subject.Image = kube.QualifiedImage(q.Image)
	return i.askAbout(subject, q)
}

// askAbout is ask for a query that counts as early if any other about the same subject was.
func (i *images) askAbout(subject, q registry.Query) registry.Image {
	i.mu.Lock()
	lookUp := i.lookUp
	if lookUp == nil {
		if i.early == nil {
			i.early = sets.New[registry.Query]()
		}
		i.early.Insert(subject)
	}
	isEarly := i.early.Has(subject)
	i.mu.Unlock()
	if isEarly {
		return registry.Image{}
	}
	return lookUp(q)
}

// describe returns what the registry says of an image, and the zero Image if the source has it on that platform.
func (i *images) describe(name, platform string) registry.Image {
	had, isOld := i.platforms[kube.QualifiedImage(name)]
	if isOld && (platform == anyPlatform || had.HasAny(platform, anyPlatform)) {
		return registry.Image{}
	}
	image := i.ask(registry.Query{Image: name, Platform: platform})
	if image.Missing && isOld || image.NoSuchRepository && i.repositories.Has(kube.RepositoryOf(name)) {
		return registry.Image{Unverified: "nodes get it from somewhere other than its registry"}
	}
	return image
}

// Image describes an image, named as in a pod's spec, on a platform such as linux/amd64. For an image that is only
// mounted, the platform is empty.
func (m *Model) Image(name, platform string) registry.Image {
	if rule, ok := m.rule(name); ok {
		if rule.Missing {
			m.assumed.Note("The assumptions file says that these images do not exist", name)
		}
		return registry.Image{Missing: rule.Missing}
	}
	image := m.images.describe(name, platform)
	if known, isMissing := m.missingByProfile(name, image); isMissing {
		return known
	}
	fails := image.Missing || image.NoSuchPlatform || image.WrongArchitecture
	switch {
	case fails:
		m.assumed.Note("Nodes get the same answer as kubedry did from the registry, "+
			"which does not have these for their platform", name+" ("+cmp.Or(platform, "any")+")")
	case platform == anyPlatform && !image.Verified && m.images.platforms[kube.QualifiedImage(name)] == nil:
		m.assumed.Note("The images of these volumes were not verified, and are taken to exist", name)
	}
	return image
}

// NoteIfMoved is for an image that a pod has on its node. If the source has the image only on other platforms, and
// nothing says whether it was built for this one, that is noted as an assumption and kept for TakeImageMoves.
func (m *Model) NoteIfMoved(pod *corev1.Pod, name, platform string) {
	had := m.images.platforms[kube.QualifiedImage(name)]
	if had == nil || had.HasAny(platform, anyPlatform) {
		return
	}
	if _, ruled := m.rule(name); ruled || m.images.describe(name, platform).Verified {
		return
	}
	m.assumed.Note("The source runs these images only on other platforms. They were not verified, "+
		"and are taken to be built for this one too", name+" ("+platform+")")
	move := kube.ImageMove{Workload: m.seen.Jobs.WorkloadOf(pod), Image: name, From: sets.List(had), To: platform}
	m.images.mu.Lock()
	defer m.images.mu.Unlock()
	if m.images.moves == nil {
		m.images.moves = map[moveKey]kube.ImageMove{}
	}
	m.images.moves[moveKey{move.Workload, name, platform}] = move
}

// TakeImageMoves returns, in order, the moves that NoteIfMoved has kept, and forgets them.
func (m *Model) TakeImageMoves() []kube.ImageMove {
	m.images.mu.Lock()
	defer m.images.mu.Unlock()
	moves := slices.SortedFunc(maps.Values(m.images.moves), func(a, b kube.ImageMove) int {
		return cmp.Or(a.Workload.Compare(b.Workload), cmp.Compare(a.Image, b.Image), cmp.Compare(a.To, b.To))
	})
	m.images.moves = nil
	return moves
}

// These say what is assumed of an image that is started.
const (
	idle       = "start, idle and pass their probes, and to end with 0 as Job or init containers"
	verified   = "These images are in their registry, and were not run. They are taken to " + idle
	unverified = "These images were not verified or run. They are taken to exist, " + idle
)

// NoteRun takes back what was assumed of an image, since its real program has run.
func (m *Model) NoteRun(image string) {
	isAboutIt := func(subject string) bool { return subject == image || strings.HasPrefix(subject, image+" (") }
	m.assumed.Withdraw(verified, isAboutIt)
	m.assumed.Withdraw(unverified, isAboutIt)
}

// describeRun describes an image that no rule matches, and notes what is assumed when it is started.
func (m *Model) describeRun(name, platform string) registry.Image {
	image := m.Image(name, platform)
	switch {
	case image.WrongArchitecture, m.seen.images.Has(name): // what these do is known
	case image.Verified:
		m.assumed.Note(verified, name)
	case image.Unverified != "":
		m.assumed.Note(unverified, name+" ("+image.Unverified+")")
	default:
		m.assumed.Note(unverified, name)
	}
	return image
}
