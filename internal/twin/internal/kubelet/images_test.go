package kubelet

import (
	"testing"
	"time"

	"github.com/kubedry/kubedry/internal/twin/registry"
)

func TestImageIsPulledOnce(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.createPod("first", plainSpec)
		c.waitFor("first", "0/1 ContainerCreating 0", 0, 0.1)
		c.waitFor("first", "1/1 Running 0", 1.5, 2)
		c.wantEvents("first",
			`Pulling: Pulling image "app:1"`,
			`Pulled: Successfully pulled image "app:1" in 1.2s .*`,
			"Created: Container created",
			"Started: Container started")

		c.createPod("second", plainSpec)
		c.waitFor("second", "1/1 Running 0", 0.4, 1)
		c.wantEvents("second", `Pulled: Container image "app:1" already present on machine.*`)

		c.sleep(11 * time.Second)
		wantEqual(c, "the node's image", c.node().Status.Images[0].Names[0], "docker.io/library/app:1")
	})
}

func TestPullsAreSerial(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.createPod("first", `containers: [{name: c, image: "app:1"}]`)
		c.sleep(100 * time.Millisecond)
		c.createPod("second", `containers: [{name: c, image: "app:2"}]`)
		c.waitFor("first", "1/1 Running 0", 1.4, 2)
		c.waitFor("second", "1/1 Running 0", 1.1, 1.3)
	})
}

func TestMissingImageBacksOff(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.createPod("web", `{containers: [{name: c, image: "absent:1"}], imagePullSecrets: [{name: login}]}`)
		c.waitFor("web", "0/1 ErrImagePull 0", 0.5, 1)
		c.waitFor("web", "0/1 ImagePullBackOff 0", 10, 16)
		c.wantEvents("web",
			`Failed: Failed to pull image "absent:1": rpc error: code = NotFound .*library/absent:1: not found`,
			"Failed: Error: ErrImagePull",
			`BackOff: Back-off pulling image "absent:1"`,
			`FailedToRetrieveImagePullSecret: Unable to retrieve some image pull secrets \(login\); .*`)

		c.patchWeb(`spec: {containers: [{name: c, image: "app:1"}]}`)
		c.waitFor("web", "1/1 Running 0", 1, 2.5)
	})
}

func TestPullBackOffDoubles(t *testing.T) {
	withNode(t, func(c *cluster) {
		pulls := make(chan time.Time, 100)
		c.fleet.Behaviour.UseRegistry(func(registry.Query) registry.Image {
			pulls <- time.Now()
			return registry.Image{Verified: true, NoSuchPlatform: true}
		})
		c.createPod("web", plainSpec)
		last := <-pulls
		for _, backOff := range []float64{10, 20, 40, 80, 160, 300, 300} {
			next := <-pulls
			// The pod is synced every 10 to 15 s, and pulls at the first sync after the back-off.
			if gap := next.Sub(last).Seconds(); gap < backOff || gap > backOff+16 {
				c.Errorf("%g s passed between two pulls, want a back-off of %g s", gap, backOff)
			}
			last = next
		}
		c.wantEvents("web", `Failed: Failed to pull image "app:1": .* no match for platform in manifest: not found`)
	})
}

func TestImagesThatAreNeverPulled(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.createPod("never", `containers: [{name: c, image: "app:1", imagePullPolicy: Never}]`)
		c.waitFor("never", "0/1 ErrImageNeverPull 0", 0, 1)
		c.createPod("invalid", `containers: [{name: c, image: "App:1"}]`)
		c.waitFor("invalid", "0/1 InvalidImageName 0", 0, 1)
	})
}
