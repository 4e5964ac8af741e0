package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// otherParty edits a namespace while a change is shipped to it, and keeps a list of all that must not be lost.
// Its writes may be refused, as when their object is gone, and then there is nothing to keep.
type otherParty struct {
	*testing.T
	namespace string
	random    *rand.Rand
	typed     kubernetes.Interface
	dynamic   dynamic.Interface
	kept      []valuable
	// edits counts the edits, and so gives each a name of its own.
	edits int
}

// otherCreates are the options of all that the other party creates.
var otherCreates = metav1.CreateOptions{FieldManager: otherManager}

// otherManager is the field manager of someone who works with kubectl.
const otherManager = "kubectl-edit"

var resourceOfKind = map[string]schema.GroupVersionResource{
	"ConfigMap":             {Version: "v1", Resource: "configmaps"},
	"Secret":                {Version: "v1", Resource: "secrets"},
	"PersistentVolumeClaim": {Version: "v1", Resource: "persistentvolumeclaims"},
	"PersistentVolume":      {Version: "v1", Resource: "persistentvolumes"},
	"StatefulSet":           {Group: "apps", Version: "v1", Resource: "statefulsets"},
	"Deployment":            {Group: "apps", Version: "v1", Resource: "deployments"},
}

// valuable is an object, or one field of it.
type valuable struct {
	object kube.Ref
	uid    types.UID
	// field is empty for a whole object. claim is set for a volume.
	field []string
	value string
	claim kube.Ref
	// afterPlan is set if it came after the plan of the command that was running, which then cannot have shown it.
	afterPlan bool
}

func (v valuable) String() string {
	return strings.TrimSpace(v.object.String() + " " + strings.Join(v.field, "."))
}

func (v valuable) isShownIn(s report.Shipment) bool {
	if v.object.Is(kube.KindPersistentVolume) {
		return slices.ContainsFunc(s.Prediction.Findings, func(f report.Finding) bool {
			namesClaim := f.Object == v.claim || slices.Contains(f.Evidence, v.claim.String())
			return f.Code == report.DataLoss && namesClaim
		})
	}
	return slices.ContainsFunc(s.Diff, func(d report.Difference) bool {
		overwrites := d.Action == report.Deleted || slices.Contains(d.Fields, strings.Join(v.field, "."))
		return slices.Contains(d.GoesWith, v.object) || d.UID == string(v.uid) && overwrites && !v.afterPlan
	})
}

func (o *otherParty) resource(object kube.Ref) dynamic.ResourceInterface {
	return o.dynamic.Resource(resourceOfKind[object.Kind]).Namespace(object.Namespace)
}

func (o *otherParty) object(kind, name string) kube.Ref {
	return kube.Ref{Group: resourceOfKind[kind].Group, Kind: kind, Namespace: o.namespace, Name: name}
}

func (o *otherParty) keep(v valuable) {
	isSame := func(other valuable) bool { return other.uid == v.uid && slices.Equal(other.field, v.field) }
	if !slices.ContainsFunc(o.kept, isSame) {
		o.kept = append(o.kept, v)
	}
}

func (o *otherParty) boundVolumes() []corev1.PersistentVolume {
	volumes, err := o.typed.CoreV1().PersistentVolumes().List(o.Context(), metav1.ListOptions{})
	if err != nil {
		o.Errorf("listing volumes: %v", err) // Fatal may not be called from the proxy's goroutine
		return nil
	}
	return slices.DeleteFunc(volumes.Items, func(v corev1.PersistentVolume) bool {
		return v.Status.Phase != corev1.VolumeBound || v.Spec.ClaimRef.Namespace != o.namespace
	})
}

// remember adds the claims and volumes that there are now.
// At the start of a command, all that is kept counts as coming before the command's plan.
func (o *otherParty) remember(afterPlan bool) {
	for i := range o.kept {
		o.kept[i].afterPlan = o.kept[i].afterPlan && afterPlan
	}
	claims, err := o.typed.CoreV1().PersistentVolumeClaims(o.namespace).List(o.Context(), metav1.ListOptions{})
	if err != nil {
		o.Errorf("listing claims: %v", err)
		return
	}
	for _, claim := range claims.Items {
		o.keep(valuable{object: o.object("PersistentVolumeClaim", claim.Name), uid: claim.UID, afterPlan: afterPlan})
	}
	for _, volume := range o.boundVolumes() {
		o.keep(valuable{
			object: kube.KindPersistentVolume.Named("", volume.Name), uid: volume.UID,
			claim: o.object("PersistentVolumeClaim", volume.Spec.ClaimRef.Name),
		})
	}
}

func (o *otherParty) isLost(v valuable) bool {
	now, err := o.resource(v.object).Get(o.Context(), v.object.Name, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		o.Fatal(err)
	}
	if err != nil || now.GetUID() != v.uid || now.GetDeletionTimestamp() != nil {
		return true
	}
	return kube.StringField(now, v.field...) != v.value
}

func (o *otherParty) lost() []valuable {
	return kube.Filter(o.kept, o.isLost)
}

func (o *otherParty) forgetLost() { o.kept = slices.DeleteFunc(o.kept, o.isLost) }

func (o *otherParty) newName() string {
	o.edits++
	return fmt.Sprint("other-", o.edits)
}

// set gives a field a value, and reports whether it could.
func (o *otherParty) set(object kube.Ref, field []string, value string) (valuable, bool) {
	patch := &unstructured.Unstructured{Object: map[string]any{}}
	_ = unstructured.SetNestedField(patch.Object, value, field...) // the object is empty
	edited, err := o.resource(object).Patch(o.Context(), object.Name, types.MergePatchType,
		must(patch.MarshalJSON()), metav1.PatchOptions{FieldManager: otherManager})
	if err != nil {
		return valuable{}, false
	}
	o.Logf("  someone sets %s of %s to %s", strings.Join(field, "."), object, value)
	o.kept = slices.DeleteFunc(o.kept, func(v valuable) bool {
		return v.uid == edited.GetUID() && slices.Equal(v.field, field)
	})
	return valuable{object: object, uid: edited.GetUID(), field: field, value: value}, true
}

func (o *otherParty) edit(object kube.Ref, afterPlan bool, field ...string) {
	if edit, ok := o.set(object, field, o.newName()); ok {
		edit.afterPlan = afterPlan
		o.keep(edit)
	}
}

func (o *otherParty) created(kind string, object metav1.Object, err error, afterPlan bool) {
	if err == nil {
		o.Logf("  someone creates %s", o.object(kind, object.GetName()))
		o.keep(valuable{object: o.object(kind, object.GetName()), uid: object.GetUID(), afterPlan: afterPlan})
	}
}

var reclaimPolicy = []string{"spec", "persistentVolumeReclaimPolicy"}

func (o *otherParty) retainSomeVolumes() {
	for _, volume := range o.boundVolumes() {
		o.set(kube.KindPersistentVolume.Named("", volume.Name), reclaimPolicy, oneOf(o.random, "Retain", "Delete"))
	}
}

// maybeLabel sometimes labels the object at a path, which is about to be written.
func (o *otherParty) maybeLabel(path string) {
	for kind, resource := range resourceOfKind {
		_, name, found := strings.Cut(path, "/namespaces/"+o.namespace+"/"+resource.Resource+"/")
		if found && o.random.IntN(4) == 0 {
			o.edit(o.object(kind, strings.TrimSuffix(name, "/scale")), true, "metadata", "labels", o.newName())
		}
	}
}

// act makes one random edit, or none.
func (o *otherParty) act(step string, afterPlan bool) {
	settings, db := o.object("ConfigMap", "settings"), o.object("StatefulSet", "db")
	anyObject := oneOf(o.random, settings, db,
		o.object("Deployment", "app"), o.object("Secret", "extra"), o.object("StatefulSet", "cache"))
	// Once the change is under way, these edits would destroy data by themselves.
	isEarly := slices.Contains([]string{"target", "check", "confirm"}, step)
	switch choice := o.random.IntN(12); {
	case choice == 0:
		o.edit(anyObject, afterPlan, "metadata", "labels", o.newName())
	case choice == 1:
		o.edit(anyObject, afterPlan, "metadata", "annotations", o.newName())
	case choice == 2:
		o.edit(settings, afterPlan, "data", oneOf(o.random, "mode", o.newName()))
	case choice == 3:
		o.edit(oneOf(o.random, settings, db), afterPlan, "metadata", "labels", "tier")
	case choice == 4 && step != "write":
		o.createSecret(o.newName(), afterPlan)
	case choice == 5 && step != "write":
		o.createClaim(afterPlan)
	case choice == 6 && !isEarly:
		o.createAgain("extra", afterPlan)
	case choice == 7 && isEarly:
		o.retainSomeVolumes()
	case choice == 8 && isEarly:
		when := oneOf(o.random, "whenScaled", "whenDeleted")
		o.set(db, []string{"spec", "persistentVolumeClaimRetentionPolicy", when}, "Delete")
	}
}

func (o *otherParty) createSecret(name string, afterPlan bool) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, StringData: map[string]string{"key": "value"}}
	secret, err := o.typed.CoreV1().Secrets(o.namespace).Create(o.Context(), secret, otherCreates)
	o.created("Secret", secret, err, afterPlan)
}

// createAgain deletes a Secret, and creates it again with the same content.
func (o *otherParty) createAgain(name string, afterPlan bool) {
	if o.typed.CoreV1().Secrets(o.namespace).Delete(o.Context(), name, metav1.DeleteOptions{}) == nil {
		o.kept = slices.DeleteFunc(o.kept, func(v valuable) bool { return v.object == o.object("Secret", name) })
		o.createSecret(name, afterPlan)
	}
}

// createClaim creates a claim that belongs to a StatefulSet, if the StatefulSet exists.
func (o *otherParty) createClaim(afterPlan bool) {
	size := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: o.newName()}}
	claim.Spec = corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: size},
	}
	ownerName := oneOf(o.random, "db", "cache")
	owner, err := o.typed.AppsV1().StatefulSets(o.namespace).Get(o.Context(), ownerName, metav1.GetOptions{})
	if err == nil {
		claim.OwnerReferences = []metav1.OwnerReference{
			{APIVersion: "apps/v1", Kind: "StatefulSet", Name: owner.Name, UID: owner.UID},
		}
	}
	claim, err = o.typed.CoreV1().PersistentVolumeClaims(o.namespace).Create(o.Context(), claim, otherCreates)
	o.created("PersistentVolumeClaim", claim, err, afterPlan)
}
