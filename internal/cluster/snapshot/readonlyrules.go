package snapshot

import (
	"errors"
	"reflect"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// maxRememberedText is how much text of one Go type is remembered before all of it is forgotten. Little is enough,
// since a list is in the order of its names, and so has the replicas of a workload side by side.
const maxRememberedText = 256 << 10

// readOnlyRules returns the rules of ReadOnlyObjects. With them a part of an object is decoded only once if its
// text repeats, and is then shared. The parts are those that replicas have in common. The rules are for one goroutine.
func readOnlyRules() jsonv2.Options {
	rules := new(jsonv2.Options)
	*rules = jsonv2.JoinOptions(kubernetesRules, jsonv2.WithUnmarshalers(jsonv2.JoinUnmarshalers(
		allocateOnce[corev1.Container](),
		allocateOnce[corev1.ContainerStatus](),
		allocateOnce[corev1.Volume](),
		allocateOnce[corev1.VolumeMount](),

		shareValue[map[string]string](rules),
		shareValue[metav1.Time](rules),
		shareSlice[metav1.OwnerReference](rules),

		shareValue[corev1.Volume](rules),
		shareValue[*corev1.Affinity](rules),
		shareValue[*corev1.PodSecurityContext](rules),
		shareValue[*corev1.ProjectedVolumeSource](rules),
		shareSlice[corev1.Toleration](rules),
		shareSlice[corev1.TopologySpreadConstraint](rules),
		shareSlice[corev1.PodCondition](rules),

		shareValue[corev1.VolumeMount](rules),
		shareValue[corev1.VolumeMountStatus](rules),
		shareValue[*corev1.Lifecycle](rules),
		shareValue[*corev1.Probe](rules),
		shareValue[*corev1.SecurityContext](rules),
		shareValue[corev1.ResourceList](rules),
		shareValue[corev1.ResourceRequirements](rules),
		shareSlice[corev1.ContainerPort](rules),
		shareSlice[corev1.EnvVar](rules),
		shareSlice[corev1.EnvFromSource](rules),
	)))
	return *rules
}

// allocateOnce decodes slices in a buffer, and then copies them at their size. jsonv2 would grow each from nothing.
func allocateOnce[Element any]() *jsonv2.Unmarshalers {
	var buffer []Element
	return jsonv2.UnmarshalFromFunc(func(decoder *jsontext.Decoder, into *[]Element) error {
		if into == &buffer || *into != nil {
			return errors.ErrUnsupported
		}
		if err := jsonv2.UnmarshalDecode(decoder, &buffer); err != nil {
			buffer = nil
			return err
		}
		*into = slices.Clone(buffer)
		clear(buffer) // the next elements would be merged into these
		return nil
	})
}

func shareValue[T any](rules *jsonv2.Options) *jsonv2.Unmarshalers {
	return newSharedParts(rules, func(part T) T { return part })
}

// shareSlice shares slices with no spare capacity, so that appending to one makes a copy.
func shareSlice[Element any](rules *jsonv2.Options) *jsonv2.Unmarshalers {
	return newSharedParts(rules, slices.Clip[[]Element])
}

// sharedParts has the values of one Go type that were decoded lately, by their text.
type sharedParts[T any] struct {
	rules *jsonv2.Options
	// prepare makes a value fit to be shared.
	prepare  func(T) T
	byText   map[string]T
	textSize int
	// isDecoding is set while a new text is decoded, which calls unmarshal again.
	isDecoding bool
}

func newSharedParts[T any](rules *jsonv2.Options, prepare func(T) T) *jsonv2.Unmarshalers {
	parts := &sharedParts[T]{rules: rules, prepare: prepare, byText: map[string]T{}}
	return jsonv2.UnmarshalFromFunc(parts.unmarshal)
}

// errRepeatedField leaves an item to Kubernetes' decoder, which merges the second value into the first.
var errRepeatedField = errors.New("a field is given twice")

func (p *sharedParts[T]) unmarshal(decoder *jsontext.Decoder, into *T) error {
	if p.isDecoding {
		return errors.ErrUnsupported // this has jsonv2 decode the value as usual
	}
	if !reflect.ValueOf(into).Elem().IsZero() {
		return errRepeatedField
	}
	text, err := decoder.ReadValue()
	if err != nil {
		return err
	}
	if part, isKnown := p.byText[string(text)]; isKnown {
		*into = part
		return nil
	}
	p.isDecoding = true
	err = jsonv2.Unmarshal(text, into, *p.rules)
	p.isDecoding = false
	if err != nil {
		return err
	}
	if p.textSize > maxRememberedText {
		clear(p.byText)
		p.textSize = 0
	}
	*into = p.prepare(*into)
	p.byText[string(text)] = *into
	p.textSize += len(text)
	return nil
}
