package kubelet

import (
	"testing"
	"time"
)

func TestHostPathMustHaveItsType(t *testing.T) {
	withFleet(t, Options{Lab: true}, func(c *cluster) {
		c.register(NodeConfig{Node: newNode(testNode)})
		c.createPod("p", `{
			containers: [{name: c, image: "app:1", command: [sh, -c, "cp /data/in /out; sleep 999"],
				volumeMounts: [{name: data, mountPath: /data}, {name: out, mountPath: /out}]}],
			volumes: [{name: data, hostPath: {path: /mnt/data, type: Directory}},
				{name: out, hostPath: {path: /mnt/out, type: FileOrCreate}},
				{name: system, hostPath: {path: /lib/modules, type: Directory}}]}`)
		c.sleep(5 * time.Second)
		c.wantSteady("p", "0/1 ContainerCreating 0", 10*time.Second)
		c.onNode("mkdir /mnt/data; echo hello >/mnt/data/in")
		c.sleep(time.Minute)
		wantEqual(c, "the node's file", c.onNode("cat /mnt/out"), "hello\n")
	})
}
