package plan

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/fakeapi"
	"github.com/kubedry/kubedry/internal/textfmt"
)

var settings = kube.KindConfigMap.Named("shop", "settings")

const settingsYAML = `{kind: ConfigMap, metadata: {name: settings, labels: {tier: back}}, data: {a: old}}`

// drafting is a draft, with a client whose requests go to it as kubectl's would.
type drafting struct {
	*Draft
	t    *testing.T
	core corev1client.CoreV1Interface
}

func newDrafting(t *testing.T, server *fakeapi.Server) drafting {
	t.Helper()
	draft, err := NewDraft(server.Config())
	if err != nil {
		t.Fatal(err)
	}
	config := server.Config()
	config.Transport = draft
	config.ContentType = runtime.ContentTypeJSON
	return drafting{draft, t, kubernetes.NewForConfigOrDie(config).CoreV1()}
}

func (d drafting) patch(name, body string) error {
	patch := []byte(body)
	_, err := d.core.ConfigMaps("shop").Patch(d.t.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// apply sets data.a of a ConfigMap by server-side apply.
func (d drafting) apply(name, value string) error {
	const configMap = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":%q},"data":{"a":%q}}`
	body := fmt.Appendf(nil, configMap, name, value)
	options := metav1.PatchOptions{FieldManager: "kubectl", Force: new(true)}
	_, err := d.core.ConfigMaps("shop").Patch(d.t.Context(), name, types.ApplyPatchType, body, options)
	return err
}

func (d drafting) create(namespace string, metadata metav1.ObjectMeta) error {
	object := &corev1.ConfigMap{ObjectMeta: metadata}
	_, err := d.core.ConfigMaps(namespace).Create(d.t.Context(), object, metav1.CreateOptions{})
	return err
}

func (d drafting) createNamespace(name string) error {
	object := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	_, err := d.core.Namespaces().Create(d.t.Context(), object, metav1.CreateOptions{})
	return err
}

func (d drafting) delete(name string) error {
	return d.core.ConfigMaps("shop").Delete(d.t.Context(), name, metav1.DeleteOptions{})
}

func (d drafting) list(selector string) error {
	_, err := d.core.ConfigMaps("shop").List(d.t.Context(), metav1.ListOptions{LabelSelector: selector})
	return err
}

// plan returns the draft's plan. errs has the results of the requests, none of which may have failed.
func (d drafting) plan(errs ...error) Plan {
	d.t.Helper()
	if err := errors.Join(errs...); err != nil {
		d.t.Fatal(err)
	}
	return Plan{Steps: d.Steps()}
}

func describeSteps(p Plan) []string {
	return textfmt.Each(p.Steps, func(s Step) string {
		return fmt.Sprintf("%s %s %v unchecked=%t", s.Action(), s.Object, s.Fields(), s.Unchecked)
	})
}

func TestDraftKeepsEachWriteAndMakesNone(t *testing.T) {
	server := fakeapi.New(t, settingsYAML, "{kind: ConfigMap, metadata: {name: old}}",
		"{kind: ConfigMap, metadata: {name: same}, data: {a: x}}")
	d := newDrafting(t, server)
	p := d.plan(
		d.patch("settings", `{"data":{"a":"new"}}`),
		d.patch("same", `{"data":{"a":"x"}}`),
		d.delete("old"),
		d.create("shop", metav1.ObjectMeta{Name: "old"}),
		d.createNamespace("fresh"),
		d.create("fresh", metav1.ObjectMeta{Name: "inside"}),
	)
	wantEqual(t, describeSteps(p),
		"updated ConfigMap shop/settings [data.a] unchecked=false",
		"deleted ConfigMap shop/old [] unchecked=false",
		"created ConfigMap shop/old [] unchecked=false",
		"created Namespace fresh [] unchecked=false",
		"created ConfigMap fresh/inside [] unchecked=true")
	wantEqual(t, server.TakeWrites())
}

func TestDraftHidesWhatItHasDeleted(t *testing.T) {
	d := newDrafting(t, fakeapi.New(t, settingsYAML))
	d.plan(d.delete("settings"))
	_, err := d.core.ConfigMaps("shop").Get(t.Context(), "settings", metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		t.Errorf("got %v, so kubectl would wait for ever", err)
	}
}

func TestDraftFixesAGeneratedName(t *testing.T) {
	d := newDrafting(t, fakeapi.New(t))
	step := d.plan(d.create("shop", metav1.ObjectMeta{GenerateName: "job-"})).Steps[0]
	if name := step.bodyObject().GetName(); !strings.HasPrefix(name, "job-") || name != step.Object.Name {
		t.Errorf("the step is for %s, and has the body %s", step.Object, step.Body)
	}
}

func TestDraftRefusals(t *testing.T) {
	named := metav1.ObjectMeta{Name: "new"}
	for name, c := range map[string]struct {
		command     func(drafting) error
		refused     bool
		unsupported string
	}{
		"a name that is taken": {
			command: func(d drafting) error { return d.create("shop", metav1.ObjectMeta{Name: "settings"}) },
			refused: true,
		},
		"a namespace that no step creates": {
			command: func(d drafting) error {
				return errors.Join(d.createNamespace("other"), d.create("missing", named))
			},
			refused: true,
		},
		"deleting what is not there": {command: func(d drafting) error { return d.delete("missing") }},
		"no namespace": {
			command:     func(d drafting) error { return d.create(NoNamespace, named) },
			unsupported: "none was given",
		},
		"deleting a collection": {
			command: func(d drafting) error {
				configMaps := d.core.ConfigMaps("shop")
				return configMaps.DeleteCollection(d.t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{})
			},
			unsupported: "cannot be shipped",
		},
		"an eviction": {
			command: func(d drafting) error {
				return d.core.Pods("shop").EvictV1(d.t.Context(), &policyv1.Eviction{ObjectMeta: named})
			},
			unsupported: "cannot be shipped",
		},
		"a new object in two forms": {
			command:     func(d drafting) error { return errors.Join(d.apply("new", "one"), d.apply("new", "two")) },
			unsupported: "given twice",
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := fakeapi.New(t, settingsYAML)
			d := newDrafting(t, server)
			if err := c.command(d); err == nil || d.Refused() != c.refused {
				t.Errorf("the command gets %v, and Refused is %t", err, d.Refused())
			}
			wantError(t, d.Unsupported(), c.unsupported)
			wantEqual(t, server.TakeWrites())
		})
	}
}
