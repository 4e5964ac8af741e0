package fault

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// ErrAlreadyInjected is the error of a step that would change nothing.
var ErrAlreadyInjected = errors.New("the fault is there already")

// Inject performs a fault's steps in order, and stops at the first error.
//
// Before each write it adds a backup to the injection and calls save. So the injection that was saved last is
// enough for Restore, even after an error or a crash. If save fails, the write is not made.
func (c *Client) Inject(ctx context.Context, in *Injection, save func() error) error {
	if len(in.Backups) > 0 {
		return ErrAlreadyInjected
	}
	j := injector{Client: c, injection: in, save: save}
	for _, step := range in.Fault.Inject {
		role := cmp.Or(step.Object, targetRole)
		for _, m := range in.Scope.Roles[role] {
			err := j.perform(ctx, step, in.Scope.with(role, m), m)
			if err != nil && !errors.Is(err, errNoMatch) {
				return fmt.Errorf("injecting %s, at %s: %w", in.Fault.Name, m.Object, err)
			}
		}
	}
	return nil
}

// injector is one call of Inject.
type injector struct {
	*Client
	injection *Injection
	save      func() error
}

func (j injector) backUp(b Backup) error {
	j.injection.Backups = append(j.injection.Backups, b)
	return j.save()
}

// perform performs a step for one object.
func (j injector) perform(ctx context.Context, step Step, scope Scope, m Match) error {
	if m.Is(kube.KindNode) && step.Create != nil {
		freeCPU, err := j.freeCPU(ctx, m)
		if err != nil {
			return err
		}
		scope.freeCPU = freeCPU
	}
	step, err := fillIn(scope, step)
	if err != nil {
		return err
	}
	needsNode := step.Shell != nil || step.PowerOff
	switch {
	case needsNode && !m.Is(kube.KindNode):
		return errors.New("it is not a node")
	case step.Shell != nil:
		return j.runShell(ctx, m.Object.Name, *step.Shell)
	case step.PowerOff:
		return j.powerOff(ctx, m.Object.Name)
	case step.Pause > 0:
		return j.Wait(ctx, time.Duration(step.Pause))
	case step.AwaitNoPods:
		return j.awaitNoPods(ctx, m)
	case step.Create != nil:
		return j.create(ctx, step.Create)
	case step.Delete:
		return j.delete(ctx, m.Target)
	default:
		return j.patch(ctx, m.Target, step)
	}
}

func (j injector) runShell(ctx context.Context, node string, s Shell) error {
	files := &NodeFiles{Node: node, Directory: s.Directory, Patterns: s.Saves, Then: s.Then}
	if err := files.save(ctx, j.Environment); err != nil {
		return err
	}
	if err := j.backUp(Backup{Files: files}); err != nil {
		return err
	}
	_, err := j.Shell(ctx, node, s.Directory, "set -e\n"+s.Run+"\n"+s.Then)
	return err
}

func (j injector) powerOff(ctx context.Context, node string) error {
	if err := j.backUp(Backup{PoweredOff: node}); err != nil {
		return err
	}
	return j.Power(ctx, node, false)
}

// noPodsTimeout is how long an object's pods get to go away.
const noPodsTimeout = 3 * time.Minute

func (j injector) awaitNoPods(ctx context.Context, m Match) error {
	return j.Retry(ctx, noPodsTimeout, func() error {
		pods, err := j.podsOf(ctx, m)
		if len(pods) > 0 {
			return fmt.Errorf("it still has %s", textfmt.Count(len(pods), "pod"))
		}
		return err
	})
}

func (j injector) create(ctx context.Context, text []byte) error {
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(text); err != nil {
		return err
	}
	t, err := j.targetOf(object)
	if err != nil {
		return err
	}
	// Restore deletes the object, so it must not be someone else's.
	existing, err := j.get(ctx, t)
	if err != nil {
		return err
	}
	if existing != nil {
		return fmt.Errorf("%w: %s exists", ErrAlreadyInjected, t.Object)
	}
	if err := j.backUp(Backup{Edit: &plan.Edit{Target: t, After: object}}); err != nil {
		return err
	}
	_, err = j.resource(t).Create(ctx, object, metav1.CreateOptions{FieldManager: j.FieldManager})
	return err
}

func (j injector) delete(ctx context.Context, t plan.Target) error {
	current, err := j.resource(t).Get(ctx, t.Object.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if err := j.backUp(Backup{Edit: &plan.Edit{Target: t, Before: current}}); err != nil {
		return err
	}
	return j.resource(t).Delete(ctx, t.Object.Name, *metav1.NewPreconditionDeleteOptions(string(current.GetUID())))
}

// patch performs a step that updates an object. It learns from a dry run which fields the backup must cover.
func (j injector) patch(ctx context.Context, t plan.Target, step Step) error {
	objects, name := j.resource(t), t.Object.Name
	current, err := objects.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	patchType, patch, err := step.patchFor(current)
	if err != nil {
		return err
	}
	dryRun := metav1.PatchOptions{FieldManager: j.FieldManager, DryRun: []string{metav1.DryRunAll}}
	patched, err := objects.Patch(ctx, name, patchType, patch, dryRun)
	if err != nil {
		return err
	}
	if len(t.Differences(current, patched)) == 0 {
		return ErrAlreadyInjected
	}
	edit := &plan.Edit{Target: t, Before: contentOf(t, current), After: contentOf(t, patched)}
	if err := j.backUp(Backup{Edit: edit}); err != nil {
		return err
	}
	_, err = objects.Patch(ctx, name, patchType, patch, metav1.PatchOptions{FieldManager: j.FieldManager})
	return err
}

// restartPatch sets the annotation of kubectl rollout restart; see
// k8s.io/kubectl/pkg/polymorphichelpers/objectrestarter.go.
const restartPatch = `{"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":%q}}}}}`

// patchFor returns the patch of a step that has Restart, Replace or Patch.
func (s Step) patchFor(current *unstructured.Unstructured) (types.PatchType, []byte, error) {
	switch {
	case s.Restart:
		return types.MergePatchType, fmt.Appendf(nil, restartPatch, time.Now().Format(time.RFC3339Nano)), nil
	case s.Replace != nil:
		patch, err := s.Replace.patchFor(current)
		return types.MergePatchType, patch, err
	case s.Patch[0] == '[':
		return types.JSONPatchType, s.Patch, nil
	case kube.IsCustomGroup(current.GroupVersionKind().Group):
		return types.MergePatchType, s.Patch, nil // custom resources take no strategic merge patch
	default:
		return types.StrategicMergePatchType, s.Patch, nil
	}
}

// patchFor returns a merge patch that makes the replacement. It is an error if the pattern matches nothing.
func (r Replacement) patchFor(current *unstructured.Unstructured) ([]byte, error) {
	pattern, err := regexp.Compile(r.Pattern)
	if err != nil {
		return nil, err
	}
	text := kube.StringField(current, r.Field...) // any other field counts as empty
	if !pattern.MatchString(text) {
		return nil, fmt.Errorf("nothing in %s matches %s", strings.Join(r.Field, "."), r.Pattern)
	}
	patch := map[string]any{}
	if err := unstructured.SetNestedField(patch, pattern.ReplaceAllString(text, r.With), r.Field...); err != nil {
		return nil, err
	}
	return json.Marshal(patch)
}

// freeCPU returns, as a quantity, the CPU of a node that its pods have not requested.
func (j injector) freeCPU(ctx context.Context, m Match) (string, error) {
	node, err := j.typed.CoreV1().Nodes().Get(ctx, m.Object.Name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	pods, err := j.podsOf(ctx, m)
	if err != nil {
		return "", err
	}
	free := node.Status.Allocatable.Cpu().MilliValue()
	for _, pod := range pods {
		if !podutil.IsPodTerminal(&pod) {
			requests := resourcehelper.PodRequests(&pod, resourcehelper.PodResourcesOptions{})
			free -= requests.Cpu().MilliValue()
		}
	}
	return fmt.Sprintf("%dm", max(0, free)), nil
}
