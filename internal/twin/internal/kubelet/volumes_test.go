package kubelet

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const configVolumeSpec = `
	volumes: [{name: v, configMap: {name: settings}}]
	containers: [{name: c, image: "app:1", volumeMounts: [{name: v, mountPath: /v}]}]`

func TestMissingVolumeSourceIsRetriedWithBackOff(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.createPod("web", configVolumeSpec)
		c.waitFor("web", "0/1 ContainerCreating 0", 0, 0.1)
		c.wantSteady("web", "0/1 ContainerCreating 0", 2*time.Minute)
		c.wantEvents("web", `FailedMount: MountVolume.SetUp failed for volume "v" : configmap "settings" not found`)
		wantEqual(c, "the pod's IP", c.pod("web").Status.PodIP, "")

		// The waits double from half a second, so the next attempt is at 127.5 s.
		c.createConfigMap("settings", nil)
		c.waitFor("web", "1/1 Running 0", 9, 9.5)
	})
}

func TestMountsThatFail(t *testing.T) {
	for volume, message := range map[string]string{
		`secret: {secretName: absent}`:                            `secret "absent" not found`,
		`configMap: {name: settings, items: [{key: k, path: p}]}`: "configmap references non-existent config key: k",
		`projected: {sources: [{configMap: {name: absent}}]}`:     `configmap "absent" not found`,
		`persistentVolumeClaim: {claimName: absent}`:              `persistentvolumeclaim "absent" not found`,
	} {
		t.Run(message, func(t *testing.T) {
			withNode(t, func(c *cluster) {
				c.createConfigMap("settings", nil)
				c.createPod("web", plainSpec+"\nvolumes: [{name: v, "+volume+"}]")
				c.sleep(time.Second)
				c.wantSteady("web", "0/1 ContainerCreating 0", time.Minute)
				c.wantEvents("web", "FailedMount: .*: "+regexp.QuoteMeta(message))
			})
		})
	}
}

func TestOptionalSourcesMayBeMissing(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.runPod("web", `
			volumes: [{name: v, secret: {secretName: absent, optional: true}}]
			containers:
			- name: c
			  image: app:1
			  envFrom: [{configMapRef: {name: absent, optional: true}}]
			  env: [{name: A, valueFrom: {secretKeyRef: {name: absent, key: k, optional: true}}}]`)
	})
}

func TestMountedFilesFollowTheirSource(t *testing.T) {
	withLabNode(t, func(c *cluster) {
		c.createConfigMap("settings", map[string]string{"colour": "red"})
		c.runPod("web", configVolumeSpec)
		wantEqual(c, "the file", c.inPod("web", "cat /v/colour"), "red")

		configMaps := c.core.ConfigMaps(metav1.NamespaceDefault)
		c.must(configMaps.Delete(c.Context(), "settings", metav1.DeleteOptions{}))
		c.wantSteady("web", "1/1 Running 0", 2*time.Minute)
		wantEqual(c, "the file without its source", c.inPod("web", "cat /v/colour"), "red")

		c.createConfigMap("settings", map[string]string{"colour": "blue"})
		c.sleep(91 * time.Second)
		wantEqual(c, "the file after a sync", c.inPod("web", "cat /v/colour"), "blue")
	})
}

const claimSpec = `
	terminationGracePeriodSeconds: 1
	volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]
	containers: [{name: c, image: "app:1", volumeMounts: [{name: v, mountPath: /v}]}]`

// createBoundClaim creates the claim of claimSpec, and its PersistentVolume with the given spec.
func (c *cluster) createBoundClaim(volumeSpec string) {
	c.Helper()
	volume := decode[corev1.PersistentVolume](c, `{metadata: {name: pv}, spec: {`+volumeSpec+`}}`)
	_, err := c.core.PersistentVolumes().Create(c.Context(), volume, metav1.CreateOptions{})
	c.must(err)
	claim := decode[corev1.PersistentVolumeClaim](c,
		`{metadata: {name: data}, spec: {volumeName: pv}, status: {phase: Bound}}`)
	_, err = c.core.PersistentVolumeClaims(metav1.NamespaceDefault).Create(c.Context(), claim, metav1.CreateOptions{})
	c.must(err)
}

func TestCSIVolumeIsInUseFromBeforeItIsAttached(t *testing.T) {
	const name = "kubernetes.io/csi/disks.example^disk-1"
	withNode(t, func(c *cluster) {
		c.createBoundClaim(`csi: {driver: disks.example, volumeHandle: disk-1}`)
		c.createPod("db", claimSpec)
		c.waitFor("db", "0/1 ContainerCreating 0", 0, 0.1)
		c.wantSteady("db", "0/1 ContainerCreating 0", time.Minute)
		wantEqual(c, "volumesInUse", fmt.Sprint(c.node().Status.VolumesInUse), "["+name+"]")

		c.updateNode(func(n *corev1.Node) { n.Status.VolumesAttached = []corev1.AttachedVolume{{Name: name}} })
		c.waitFor("db", "1/1 Running 0", 1, 3)

		c.deletePod("db")
		c.sleep(2 * time.Second)
		wantEqual(c, "the number of volumes in use", len(c.node().Status.VolumesInUse), 0)
	})
}

func TestClaimKeepsItsFilesBetweenPods(t *testing.T) {
	withLabNode(t, func(c *cluster) {
		c.createBoundClaim(`nfs: {server: nfs.example, path: /}`)
		c.runPod("old", claimSpec)
		c.inPod("old", "echo kept > /v/file")
		c.deletePod("old")
		c.waitFor("old", gone, 0, 3)
		c.runPod("new", claimSpec)
		wantEqual(c, "the file", c.inPod("new", "cat /v/file"), "kept\n")
	})
}
