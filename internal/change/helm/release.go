package helm

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v4/pkg/release/common"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/kube"
)

// The values of HELM_DRIVER under which Helm keeps its records in the cluster.
const (
	secretDriver    = "secret"
	configMapDriver = "configmap"
)

func driverOfEnvironment() (string, error) {
	given := os.Getenv("HELM_DRIVER")
	driver := strings.TrimSuffix(cmp.Or(given, secretDriver), "s")
	if driver != secretDriver && driver != configMapDriver {
		return "", fmt.Errorf("with HELM_DRIVER=%s, Helm's releases are not in the cluster, "+
			"so kubedry could neither rehearse the change nor take it back", given)
	}
	return driver, nil
}

// Release names a release, and says where Helm keeps its records. Its JSON form is part of the undo file.
type Release struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Driver is the value of HELM_DRIVER.
	Driver string `json:"driver"`
}

func (r Release) String() string { return "the release " + r.Namespace + "/" + r.Name }

// Record returns the object in which Helm keeps a revision.
func (r Release) Record(revision int) plan.Target {
	kind := kube.KindSecret
	if r.Driver == configMapDriver {
		kind = kube.KindConfigMap
	}
	name := "sh.helm.release.v1." + r.Name + ".v" + strconv.Itoa(revision)
	return plan.Target{Object: kind.Named(r.Namespace, name), Version: "v1", Resource: r.Driver + "s"}
}

// History has the revisions of a release, oldest first.
type History []*Revision

// ReadHistory returns the release's revisions, of which there may be none.
func (r Release) ReadHistory(ctx context.Context, config *rest.Config) (History, error) {
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	resource := schema.GroupVersionResource{Version: "v1", Resource: r.Record(0).Resource}
	ofRelease := metav1.ListOptions{LabelSelector: labels.Set{"owner": "helm", "name": r.Name}.String()}
	records, err := client.Resource(resource).Namespace(r.Namespace).List(ctx, ofRelease)
	if err != nil {
		return nil, fmt.Errorf("reading the history of %s: %w", r, err)
	}
	var history History
	for _, record := range records.Items {
		revision, err := decodeRevision(&record)
		if err != nil {
			return nil, err
		}
		history = append(history, revision)
	}
	slices.SortFunc(history, func(a, b *Revision) int { return cmp.Compare(a.Version, b.Version) })
	return history, nil
}

// Latest returns the newest revision, or nil.
func (h History) Latest() *Revision {
	if len(h) == 0 {
		return nil
	}
	return h[len(h)-1]
}

// numbered returns the revision with that number, or nil.
func (h History) numbered(number int) *Revision {
	if i := slices.IndexFunc(h, func(r *Revision) bool { return r.Version == number }); i >= 0 {
		return h[i]
	}
	return nil
}

// installed returns the revision that Helm takes to be in the cluster, or nil if the release is not installed.
// See prepareUpgrade in helm.sh/helm/v4/pkg/action/upgrade.go.
func (h History) installed() *Revision {
	if latest := h.Latest(); latest == nil || latest.Info.Status == common.StatusUninstalled {
		return nil
	}
	for _, r := range slices.Backward(h) {
		if r.Info.Status == common.StatusDeployed {
			return r
		}
	}
	return h.Latest()
}

// String describes the state of the release, as in "at revision 3, which is deployed".
func (h History) String() string {
	if latest := h.Latest(); latest != nil {
		return fmt.Sprintf("at revision %d, which is %s", latest.Version, latest.Info.Status)
	}
	return "not installed"
}

// CheckSame returns plan.ErrStale if anyone has written a record of the release since h was read.
func (h History) CheckSame(r Release, now History) error {
	isSame := func(a, b *Revision) bool {
		return a.record.GetUID() == b.record.GetUID() && a.record.GetResourceVersion() == b.record.GetResourceVersion()
	}
	if slices.EqualFunc(h, now, isSame) {
		return nil
	}
	return fmt.Errorf("%w: %s has been changed, and is now %s", plan.ErrStale, r, now)
}
