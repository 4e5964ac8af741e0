package kubelet

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// mirrorName is the name of the mirror pod of the static pod that registerWithStaticPod gives testNode.
const mirrorName = "static-" + testNode

func (c *cluster) registerWithStaticPod() {
	c.Helper()
	pod := c.newPod("static", plainSpec)
	c.register(NodeConfig{Node: newNode(testNode), StaticPods: []*corev1.Pod{pod}})
	c.waitFor(mirrorName, "1/1 Running 0", 0, 2)
}

func TestDeletedMirrorPodReturns(t *testing.T) {
	withFleet(t, Options{}, func(c *cluster) {
		c.registerWithStaticPod()
		before := c.pod(mirrorName)
		wantEqual(c, "the owner", before.OwnerReferences[0].UID, c.node().UID)

		c.deletePod(mirrorName)
		c.sleep(time.Second)
		if c.pod(mirrorName).UID == before.UID {
			c.Error("the mirror pod was not replaced")
		}
		wantEqual(c, "the container", c.container(mirrorName).ContainerID,
			before.Status.ContainerStatuses[0].ContainerID)
	})
}

func TestStaticPodFollowsItsManifest(t *testing.T) {
	const manifest = "/etc/kubernetes/manifests/static.yaml"
	withFleet(t, Options{}, func(c *cluster) {
		c.registerWithStaticPod()
		c.onNode("sed -i s/app:1/app:2/ " + manifest)
		c.waitFor(mirrorName, gone, 0, 1)
		c.waitFor(mirrorName, "1/1 Running 0", 1, 3)
		wantEqual(c, "the image", c.container(mirrorName).Image, "docker.io/library/app:2")

		c.onNode("echo 'kind: Deployment' > " + manifest)
		c.waitFor(mirrorName, gone, 0, 1)
		c.wantSteady(mirrorName, gone, time.Minute)
		if journal := c.onNode("journalctl -u kubelet"); !strings.Contains(journal, "couldn't parse as pod") {
			c.Errorf("the journal does not name the bad manifest:\n%s", journal)
		}
	})
}
