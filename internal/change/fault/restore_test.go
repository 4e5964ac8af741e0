package fault

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/fakeapi"
)

// contents is all that a fault can change in a test cluster.
type contents struct {
	Objects    map[kube.Ref]*unstructured.Unstructured
	PoweredOff []string
	// Files has each file's mode and content, by name.
	Files map[string]string
}

func (c testCluster) contents(t *testing.T) contents {
	t.Helper()
	all := contents{
		Objects:    c.api.Objects(),
		PoweredOff: sets.List(c.environment.poweredOff),
		Files:      map[string]string{},
	}
	entries, err := os.ReadDir(c.environment.directory)
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		info, infoErr := entry.Info()
		data, readErr := os.ReadFile(filepath.Join(c.environment.directory, entry.Name()))
		if err := errors.Join(infoErr, readErr); err != nil {
			t.Fatal(err)
		}
		all.Files[entry.Name()] = fmt.Sprintf("%s %q", info.Mode(), data)
	}
	return all
}

func (c testCluster) wantContents(t *testing.T, want contents) {
	t.Helper()
	if diff := gocmp.Diff(want, c.contents(t)); diff != "" {
		t.Errorf("the cluster is not as it was (-before +after):\n%s", diff)
	}
}

func saveNothing() error { return nil }

func (c testCluster) inject(t *testing.T, name string) *Injection {
	t.Helper()
	in := c.findAsInDrill(t, name, 0)
	if err := c.Inject(t.Context(), in, saveNothing); err != nil {
		t.Fatal(err)
	}
	return in
}

var errCrash = errors.New("crash")

// injectUntil injects a fault, but fails after the given number of saves. It returns what was saved last.
func (c testCluster) injectUntil(t *testing.T, name string, saves int) (*Injection, error) {
	t.Helper()
	in := c.findAsInDrill(t, name, 0)
	saved := []byte("{}")
	injectErr := c.Inject(t.Context(), in, func() (err error) {
		if len(in.Backups) > saves {
			return errCrash
		}
		saved, err = json.Marshal(in)
		return err
	})
	var last Injection
	if err := json.Unmarshal(saved, &last); err != nil {
		t.Fatal(err)
	}
	return &last, injectErr
}

func TestWhatWasSavedLastRestoresTheCluster(t *testing.T) {
	for _, name := range []string{
		"missing-image", "sysctl-storm", "hpa-no-request", "budget-blocks-drain", "rolebinding-deleted", "cpu-filler",
		"quota-exhausted", "namespace-finalizer", "dns-forward", "dns-config", "service-selector", "deny-all",
		"zone-down", "webhook-down",
	} {
		t.Run(name, func(t *testing.T) {
			c := newTestCluster(t)
			before := c.contents(t)
			for saves, finished := 0, false; !finished; saves++ {
				saved, err := c.injectUntil(t, name, saves)
				if err != nil && !errors.Is(err, errCrash) {
					t.Fatal(err)
				}
				finished = err == nil
				if finished && gocmp.Equal(before, c.contents(t)) {
					t.Error("the fault has changed nothing")
				}
				for range 2 { // Restore is safe to repeat
					if err := c.Restore(t.Context(), saved); err != nil {
						t.Fatal(err)
					}
					c.wantContents(t, before)
				}
			}
		})
	}
}

func TestRestorePutsBackANodesFiles(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the scripts are for the tools of a Linux node")
	}
	c := newTestCluster(t)
	files := map[string]string{"10-a b.conflist": "{\"a\": \"$x;\"}\n", "empty.conf": "", "notes": "x"}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(c.environment.directory, name), []byte(content), 0o640); err != nil {
			t.Fatal(err)
		}
	}
	before := c.contents(t)
	in, err := c.Find(t.Context(), builtInFault(t, "cni-config-moved"), Selection{Target: "worker-1"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	if err := c.Inject(t.Context(), in, saveNothing); err != nil {
		t.Fatal(err)
	}
	if left := c.contents(t).Files; left["empty.conf.off"] == "" || left["empty.conf"] != "" {
		t.Errorf("the fault has left %v", left)
	}
	if err := c.Restore(t.Context(), in); err != nil {
		t.Fatal(err)
	}
	c.wantContents(t, before)
}

func TestRestoreKeepsOtherEdits(t *testing.T) {
	c := newTestCluster(t)
	in := c.inject(t, "service-selector")
	const service = "{apiVersion: v1, kind: Service, metadata: {name: web, namespace: shop}, " +
		"spec: {type: NodePort, selector: {app: %s}}}"
	c.api.Replace(fmt.Sprintf(service, "web"))
	want := c.contents(t)
	c.api.Replace(fmt.Sprintf(service, "still-wrong"))
	if err := c.Restore(t.Context(), in); err != nil {
		t.Fatal(err)
	}
	c.wantContents(t, want)
}

func TestInjectRefusesAFaultThatIsThere(t *testing.T) {
	// If deny-all took over the NetworkPolicy that exists, Restore would delete someone else's object.
	for _, name := range []string{"deny-all", "sysctl-storm"} {
		c := newTestCluster(t)
		c.inject(t, name)
		again := c.findAsInDrill(t, name, 0)
		err := c.Inject(t.Context(), again, saveNothing)
		if !errors.Is(err, ErrAlreadyInjected) || again.Backups != nil {
			t.Errorf("%s: got %v, and the backups %v", name, err, again.Backups)
		}
	}
}

func TestRestoreRetriesUnlessItIsRefused(t *testing.T) {
	c := newTestCluster(t)
	before := c.contents(t)
	in := c.inject(t, "budget-blocks-drain")

	c.api.Admit(func(_ fakeapi.Request, o *unstructured.Unstructured) error {
		return apierrors.NewForbidden(schema.GroupResource{}, o.GetName(), errors.New("not you"))
	})
	err := c.Restore(t.Context(), in)
	if err == nil || !strings.Contains(err.Error(), "PodDisruptionBudget shop/web") || c.environment.waited > 0 {
		t.Errorf("got %v after %s", err, c.environment.waited)
	}

	c.api.Admit(func(fakeapi.Request, *unstructured.Unstructured) error {
		if c.environment.waited < restoreTimeout/2 {
			return apierrors.NewServiceUnavailable("starting")
		}
		return nil
	})
	if err := c.Restore(t.Context(), in); err != nil {
		t.Fatal(err)
	}
	c.wantContents(t, before)
}

func TestFreeCPUIsWhatPodsHaveNotRequested(t *testing.T) {
	c := newTestCluster(t)
	c.inject(t, "cpu-filler")
	for node, want := range map[string]string{"worker-1": `"cpu":"1900m"`, "worker-3": `"cpu":"2000m"`} {
		pod, _ := json.Marshal(c.api.Get(kube.KindPod.Named("shop", "batch-"+node)))
		if !strings.Contains(string(pod), want) {
			t.Errorf("the pod on %s is %s, want %s", node, pod, want)
		}
	}
}
