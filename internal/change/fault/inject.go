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
	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// ErrPresent says that a step finds its work done.
var ErrAlreadyInjected = errors.New("the fault is there already")

// Inject carries out a fault's steps. Before each write it adds a backup and calls save, so that
// whatever was saved last is enough for Restore, even after an error or a crash.
func (c *Client) Inject(ctx context.Context, in *Injection, save func() error) error {
	if len(in.Backups) > 0 {
		return ErrAlreadyInjected
	}
	j := injector{c, func(b Backup) error {
		in.Backups = append(in.Backups, b)
		return save()
	}}
	for _, step := range in.Fault.Inject {
		role := cmp.Or(step.Object, targetRole)
		for _, o := range in.Scope.Roles[role] {
			if err := j.perform(ctx, step, in.Scope.with(role, o), o); err != nil && !errors.Is(err, errNone) {
				return fmt.Errorf("injecting %s, at %s: %w", in.Fault.Name, o.Object, err)
			}
		}
	}
	return nil
}

type injector struct {
	*Client
	keep func(Backup) error
}

// podPatience is how long pods get to go.
const podPatience = 3 * time.Minute

func (j injector) perform(ctx context.Context, step Step, s Scope, o Match) (err error) {
	if o.Is(kube.KindNode) && step.Create != nil {
		if s.freeCPU, err = j.freeCPU(ctx, o); err != nil {
			return err
		}
	}
	switch step, err = render(s, step); {
	case err != nil:
		return err
	case (step.Shell != nil || step.PowerOff) && !o.Is(kube.KindNode):
		return errors.New("it is not a node")
	case step.Shell != nil:
		return j.runShell(ctx, o.Object.Name, *step.Shell)
	case step.PowerOff:
		if err := j.keep(Backup{PoweredOff: o.Object.Name}); err != nil {
			return err
		}
		return j.Power(ctx, o.Object.Name, false)
	case step.Pause > 0:
		return j.Wait(ctx, time.Duration(step.Pause))
	case step.AwaitNoPods:
		return j.Retry(ctx, podPatience, func() error {
			pods, err := j.podsOf(ctx, o)
			if len(pods) > 0 {
				return fmt.Errorf("it still has %s", textfmt.Count(len(pods), "pod"))
			}
			return err
		})
	case step.Create != nil:
		return j.create(ctx, step.Create)
	}
	now, err := j.resource(o.Target).Get(ctx, o.Object.Name, metav1.GetOptions{})
	switch {
	case err != nil:
		return err
	case step.Delete:
		if err := j.keep(Backup{Edit: &plan.Edit{Target: o.Target, Before: now}}); err != nil {
			return err
		}
		return j.resource(o.Target).Delete(ctx, o.Object.Name, *metav1.NewPreconditionDeleteOptions(string(now.GetUID())))
	case step.Restart:
		const patch = `{"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":%q}}}}}`
		return j.patch(ctx, o.Target, now, types.MergePatchType, fmt.Appendf(nil, patch, time.Now().Format(time.RFC3339Nano)))
	case step.Replace != nil:
		patch, err := step.Replace.patch(now)
		if err != nil {
			return err
		}
		return j.patch(ctx, o.Target, now, types.MergePatchType, patch)
	case step.Patch[0] == '[':
		return j.patch(ctx, o.Target, now, types.JSONPatchType, step.Patch)
	case kube.IsCustomGroup(o.Group):
		return j.patch(ctx, o.Target, now, types.MergePatchType, step.Patch)
	}
	return j.patch(ctx, o.Target, now, types.StrategicMergePatchType, step.Patch)
}

func (r Replacement) patch(o *unstructured.Unstructured) ([]byte, error) {
	pattern, err := regexp.Compile(r.Pattern)
	if err != nil {
		return nil, err
	}
	text := manifest.StringField(o, r.Field...)
	if !pattern.MatchString(text) {
		return nil, fmt.Errorf("nothing in %s matches %s", strings.Join(r.Field, "."), r.Pattern)
	}
	patch := map[string]any{}
	if err := unstructured.SetNestedField(patch, pattern.ReplaceAllString(text, r.With), r.Field...); err != nil {
		return nil, err
	}
	return json.Marshal(patch)
}

// patch learns from a dry run which fields there are to save.
func (j injector) patch(ctx context.Context, t plan.Target, now *unstructured.Unstructured, how types.PatchType, patch []byte) error {
	after, err := j.resource(t).Patch(ctx, t.Object.Name, how, patch, metav1.PatchOptions{FieldManager: manager, DryRun: []string{metav1.DryRunAll}})
	if err != nil {
		return err
	}
	if len(t.Differences(now, after)) == 0 {
		return ErrAlreadyInjected
	}
	if err := j.keep(Backup{Edit: &plan.Edit{Target: t, Before: &unstructured.Unstructured{Object: t.Content(now)}, After: &unstructured.Unstructured{Object: t.Content(after)}}}); err != nil {
		return err
	}
	_, err = j.resource(t).Patch(ctx, t.Object.Name, how, patch, metav1.PatchOptions{FieldManager: manager})
	return err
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
	// Restore would delete it, so it must not be someone else's.
	if now, err := j.get(ctx, t); err != nil || now != nil {
		return cmp.Or(err, fmt.Errorf("%w: %s exists", ErrAlreadyInjected, t.Object))
	}
	if err := j.keep(Backup{Edit: &plan.Edit{Target: t, After: object}}); err != nil {
		return err
	}
	_, err = j.resource(t).Create(ctx, object, metav1.CreateOptions{FieldManager: manager})
	return err
}

func (j injector) runShell(ctx context.Context, node string, s Shell) error {
	files := &NodeFiles{Node: node, Directory: s.Directory, Patterns: s.Saves, Then: s.Then}
	if err := files.read(ctx, j.Environment); err != nil {
		return err
	}
	if err := j.keep(Backup{Files: files}); err != nil {
		return err
	}
	_, err := j.Shell(ctx, node, s.Directory, "set -e\n"+s.Run+"\n"+s.Then)
	return err
}

func (j injector) freeCPU(ctx context.Context, o Match) (string, error) {
	node, err := j.client.CoreV1().Nodes().Get(ctx, o.Object.Name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	pods, err := j.podsOf(ctx, o)
	free := node.Status.Allocatable.Cpu().MilliValue()
	for _, pod := range pods {
		if requests := resourcehelper.PodRequests(&pod, resourcehelper.PodResourcesOptions{}); !podutil.IsPodTerminal(&pod) {
			free -= requests.Cpu().MilliValue()
		}
	}
	return fmt.Sprintf("%dm", max(0, free)), err
}
