package plan

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/fakeapi"
)

// testJournal lists what it is told. It fails at the entry failAt.
type testJournal struct {
	entries []string
	failAt  string
}

func (j *testJournal) add(entry string) error {
	if entry == j.failAt {
		return errors.New("the disk is full")
	}
	j.entries = append(j.entries, entry)
	return nil
}

func (j *testJournal) Sending(step int) error { return j.add(fmt.Sprint("sending ", step)) }

func (j *testJournal) Sent(step int, edit *Edit) error {
	if edit == nil {
		return j.add(fmt.Sprint("refused ", step))
	}
	return j.add(fmt.Sprint("sent ", step))
}

// runToEnd runs a plan against a server, and returns its error.
func runToEnd(t *testing.T, server *fakeapi.Server, p Plan, options RunOptions) error {
	t.Helper()
	options.Config = server.Config()
	run, err := Start(t.Context(), p, options)
	if err != nil {
		t.Fatal(err)
	}
	return run.Wait()
}

// once calls do just before the first write to an object is served, and makes its result the answer.
func once(server *fakeapi.Server, object kube.Ref, do func() error) {
	var done atomic.Bool
	server.Before(func(r fakeapi.Request) error {
		if r.IsWrite() && r.Object == object && done.CompareAndSwap(false, true) {
			return do()
		}
		return nil
	})
}

func TestRunStopsAtAFailureAndJournalsWhatIsKnown(t *testing.T) {
	forbidden := apierrors.NewForbidden(corev1.Resource("configmaps"), "settings", errors.New("a webhook says no"))
	const first, second, third = "create ConfigMap shop/a", "patch ConfigMap shop/settings", "create ConfigMap shop/c"
	for name, c := range map[string]struct {
		answer          error
		journalFailsAt  string
		err             string
		journal, writes []string
	}{
		"no failure": {
			journal: []string{"sending 0", "sent 0", "sending 1", "sent 1", "sending 2", "sent 2"},
			writes:  []string{first, second, third},
		},
		"a refusal": {
			answer: forbidden, err: "a webhook says no",
			journal: []string{"sending 0", "sent 0", "sending 1", "refused 1"}, writes: []string{first},
		},
		"a server error leaves the write in doubt": {
			answer: apierrors.NewInternalError(errors.New("etcd timed out")), err: "etcd timed out",
			journal: []string{"sending 0", "sent 0", "sending 1"}, writes: []string{first},
		},
		"a write that cannot be journalled is not made": {
			journalFailsAt: "sending 1", err: "keeping what undo needs",
			journal: []string{"sending 0", "sent 0"}, writes: []string{first},
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := fakeapi.New(t, settingsYAML)
			d := newDrafting(t, server)
			p := d.plan(
				d.create("shop", metav1.ObjectMeta{Name: "a"}),
				d.patch("settings", `{"data":{"a":"new"}}`),
				d.create("shop", metav1.ObjectMeta{Name: "c"}),
			)
			once(server, settings, func() error { return c.answer })
			journal := &testJournal{failAt: c.journalFailsAt}
			wantError(t, runToEnd(t, server, p, RunOptions{Journal: journal}), c.err)
			wantEqual(t, journal.entries, c.journal...)
			wantEqual(t, server.TakeWrites(), c.writes...)
		})
	}
}

// Someone else writes after the plan was made: before the run, or between a step's check and its request.
func TestRunDoesOnlyWhatThePlanShowed(t *testing.T) {
	update := func(d drafting) error { return d.patch("settings", `{"data":{"a":"new"}}`) }
	deletion := func(d drafting) error { return d.delete("settings") }
	apply := func(d drafting) error { return d.apply("settings", "new") }
	replace := func(d drafting) error {
		configMaps := d.core.ConfigMaps("shop")
		object, err := configMaps.Get(d.t.Context(), "settings", metav1.GetOptions{})
		if err != nil {
			return err
		}
		object.Data["a"] = "new"
		_, err = configMaps.Update(d.t.Context(), object, metav1.UpdateOptions{})
		return err
	}
	selected := func(d drafting) error { return errors.Join(d.list("tier=back"), update(d)) }
	edit := func(fields string) func(*fakeapi.Server) {
		return func(s *fakeapi.Server) { s.Set("operator", "{kind: ConfigMap, "+fields+"}") }
	}
	annotate := edit("metadata: {name: settings, annotations: {seen: x}}")
	editData := edit("metadata: {name: settings}, data: {b: theirs}")
	recreate := func(s *fakeapi.Server) {
		s.Remove(settings)
		s.Set("kubectl-create", settingsYAML)
	}
	for name, c := range map[string]struct {
		command   func(drafting) error
		meanwhile func(*fakeapi.Server)
		stale     string
	}{
		"an update beside a new annotation":  {update, annotate, ""},
		"a deletion beside a new annotation": {deletion, annotate, ""},
		"an update after an edit":            {update, editData, "has been changed, at data.b"},
		"a deletion after an edit":           {deletion, editData, "has been changed, at data.b"},
		"a deletion of a replaced object":    {deletion, recreate, "has been replaced"},
		"an apply to a replaced object":      {apply, recreate, "has been replaced"},
		"a replace that would wipe metadata": {replace, annotate, "has been changed, at metadata.annotations"},
		"an object that has left the selector": {
			selected, edit("metadata: {name: settings, labels: {tier: front}}"), "no longer matches the selector",
		},
	} {
		for _, lastMoment := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, at the last moment: %t", name, lastMoment), func(t *testing.T) {
				server := fakeapi.New(t, settingsYAML)
				d := newDrafting(t, server)
				p := d.plan(c.command(d))
				if lastMoment {
					once(server, settings, func() error { c.meanwhile(server); return nil })
				} else {
					c.meanwhile(server)
				}
				err := runToEnd(t, server, p, RunOptions{})
				wantError(t, err, c.stale)
				stale := c.stale != ""
				written := len(server.TakeWrites()) > 0
				if errors.Is(err, ErrStale) != stale || written == stale {
					t.Errorf("got %v, and written is %t", err, written)
				}
			})
		}
	}
}

func TestOneStaleObjectKeepsAllStepsFromBeingSent(t *testing.T) {
	server := fakeapi.New(t, settingsYAML)
	d := newDrafting(t, server)
	p := d.plan(d.delete("settings"), d.create("shop", metav1.ObjectMeta{Name: "new"}))
	server.Set("operator", "{kind: ConfigMap, metadata: {name: new}}")
	wantError(t, runToEnd(t, server, p, RunOptions{}), "ConfigMap shop/new has been created")
	wantEqual(t, server.TakeWrites())
}

func TestAnApplyThatCreatesDoesNotUpdate(t *testing.T) {
	server := fakeapi.New(t)
	d := newDrafting(t, server)
	p := d.plan(d.apply("settings", "new"))
	once(server, settings, func() error { server.Set("operator", settingsYAML); return nil })
	wantError(t, runToEnd(t, server, p, RunOptions{}), "has been created")
	wantEqual(t, server.TakeWrites())
}

func TestThePinDoesNotStayInTheLastAppliedAnnotation(t *testing.T) {
	server := fakeapi.New(t, settingsYAML)
	server.Set("kubectl-client-side-apply", fmt.Sprintf(
		"{kind: ConfigMap, metadata: {name: settings, annotations: {%s: '{}'}}}", corev1.LastAppliedConfigAnnotation))
	d := newDrafting(t, server)
	wantError(t, runToEnd(t, server, d.plan(d.apply("settings", "new")), RunOptions{}), "")
	lastApplied := server.Get(settings).GetAnnotations()[corev1.LastAppliedConfigAnnotation]
	isPinned := regexp.MustCompile("resourceVersion|uid").MatchString(lastApplied)
	if !strings.Contains(lastApplied, `"a":"new"`) || isPinned {
		t.Errorf("got %s", lastApplied)
	}
}

func TestATwinRunsAPlanThatWasMadeOnOtherObjects(t *testing.T) {
	d := newDrafting(t, fakeapi.New(t, settingsYAML))
	p := d.plan(d.patch("settings", `{"data":{"a":"new"}}`))
	copied := fakeapi.New(t, "{kind: ConfigMap, metadata: {name: settings, uid: other}, data: {a: placeholder}}")
	wantError(t, runToEnd(t, copied, p, RunOptions{InTwin: true}), "")
	wantEqual(t, copied.TakeWrites(), "patch ConfigMap shop/settings")
}

func TestAnUncheckedStepWaitsForWhatItNeeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := fakeapi.New(t)
		d := newDrafting(t, server)
		p := d.plan(d.createNamespace("fresh"), d.create("fresh", metav1.ObjectMeta{Name: "inside"}))
		once(server, kube.KindConfigMap.Named("fresh", "inside"), func() error {
			return apierrors.NewNotFound(corev1.Resource("namespaces"), "fresh")
		})
		wantError(t, runToEnd(t, server, p, RunOptions{}), "")
		wantEqual(t, server.TakeWrites(), "create Namespace fresh", "create ConfigMap fresh/inside")
	})
}
