package server

import (
	"bytes"
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/twin"
)

const releaseValue = "a-value-that-only-memory-may-hold"

var onDisk = define("on disk", func(ctx context.Context, c *cluster, log logFunc) error {
	secret, err := c.client.CoreV1().Secrets("default").Get(ctx, "release", metav1.GetOptions{})
	if err != nil {
		return err
	}
	log("served: %s", secret.Data["release"])
	secret.Labels = map[string]string{"status": "superseded"}
	if _, err := c.client.CoreV1().Secrets("default").Update(ctx, secret, metav1.UpdateOptions{}); err != nil {
		return err
	}
	time.Sleep(2 * time.Minute)
	var disk []byte
	err = filepath.WalkDir(c.Dir(), func(path string, _ fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path) // a directory has no data
		disk = append(disk, data...)
		return nil
	})
	hasKey := bytes.Contains(disk, []byte("/secrets/default/release"))
	hasValue := bytes.Contains(disk, []byte(releaseValue))
	log("on disk: key %t, value %t", hasKey, hasValue)
	return err
})

// copyOf returns the configuration of a twin whose source is a copy with these objects.
func copyOf(t *testing.T, values ...snapshot.Value) twin.Config {
	t.Helper()
	copied := &snapshot.Snapshot{Taken: time.Now(), HelmReleases: true}
	for _, value := range values {
		value.SetUID(uuid.NewUUID())
		item, err := json.Marshal(value)
		if err != nil {
			t.Fatal(err)
		}
		list := snapshot.List{Type: snapshot.NewObject(value).Type, Items: []json.RawMessage{item}}
		copied.Lists = append(copied.Lists, list)
	}
	return twin.Config{Source: source.Source{Copy: copied}}
}

func TestSecretsNeverReachTheDisk(t *testing.T) {
	t.Parallel()
	config := copyOf(t, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "release"},
		Type:       snapshot.HelmRelease,
		Data:       map[string][]byte{"release": []byte(releaseValue)},
	})
	wantLines(t, runScenario(t, onDisk, config), "^served: "+releaseValue+"$", "^on disk: key true, value false$")
}

var skewedNode = define("skewed node", func(ctx context.Context, c *cluster, log logFunc) error {
	log("sysctls: %v", c.behaviour.AllowedUnsafeSysctls("a"))
	time.Sleep(4 * time.Minute)
	events, err := c.client.CoreV1().Events("").List(ctx, metav1.ListOptions{FieldSelector: "reason=NodeNotReady"})
	if err == nil {
		log("lost %d times", len(events.Items))
	}
	return err
})

func TestCopiedNodeWithAFastClockStaysReady(t *testing.T) {
	t.Parallel()
	config := copyOf(t, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceNodeLease, Name: "a"},
		Spec:       coordinationv1.LeaseSpec{RenewTime: &metav1.MicroTime{Time: time.Now().Add(time.Hour)}},
	})
	kubeletConfig := snapshot.KubeletConfig{AllowedUnsafeSysctls: []string{"net.core.*"}}
	config.Source.Copy.Kubelets = map[string]snapshot.KubeletConfig{"a": kubeletConfig}
	wantLines(t, runScenario(t, skewedNode, config), `^sysctls: \[net.core.\*\]$`, "^lost 0 times$")
}
