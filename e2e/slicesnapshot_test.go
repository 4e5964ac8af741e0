package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/kube"
)

// This file turns a random cluster into a snapshot.

const (
	// sparePods is how many more pods each node takes, if they request no CPU.
	sparePods = 6
	// spareMilliCPU lets the small pods of kube-system move to a node that has no room for an app.
	spareMilliCPU = 300
)

// save has a twin's controllers make the pods on large nodes. It then shrinks each node to what its pods request
// and its Room. So the room is the same wherever the scheduler has put the pods. It returns the snapshot's path.
func (c *randomCluster) save(ctx context.Context, dir string) (string, error) {
	manifests, path := filepath.Join(dir, "cluster.yaml"), filepath.Join(dir, "cluster.snapshot")
	if err := c.writeManifests(manifests); err != nil {
		return "", err
	}
	if output, err := kubedryIn(dir, "snapshot", path, "--against", manifests).CombinedOutput(); err != nil {
		return "", fmt.Errorf("making a snapshot of %s: %w: %s", manifests, err, output)
	}
	opened, err := source.Open(ctx, path)
	if err != nil {
		return "", err
	}
	objects, err := opened.Copy.Objects()
	if err != nil {
		return "", err
	}
	pods := kube.Filter(snapshot.All[*corev1.Pod](objects), func(pod *corev1.Pod) bool {
		return pod.Spec.NodeName != "" && pod.Status.Phase != corev1.PodSucceeded
	})
	if err := c.findApps(pods); err != nil {
		return "", err
	}
	var shrunk []json.RawMessage
	for _, node := range snapshot.All[*corev1.Node](objects) {
		c.shrink(node, pods)
		node.APIVersion, node.Kind = "v1", "Node"
		shrunk = append(shrunk, must(json.Marshal(node)))
	}
	isOfNodes := func(l snapshot.List) bool { return l.GroupKind() == kube.KindNode }
	opened.Copy.Lists[slices.IndexFunc(opened.Copy.Lists, isOfNodes)].Items = shrunk
	return path, opened.Copy.Save(path)
}

func (c *randomCluster) writeManifests(path string) error {
	manifests, err := template.New("cluster.yaml").Funcs(sprig.FuncMap()).
		Funcs(template.FuncMap{"apps": c.with}).ParseFiles("testdata/slice/cluster.yaml")
	if err != nil {
		return err
	}
	text, err := systemManifests()
	if err != nil {
		return err
	}
	if err := manifests.Execute(text, c); err != nil {
		return err
	}
	return os.WriteFile(path, text.Bytes(), 0o600)
}

// findApps notes where each app runs. It fails if an app that should work lacks a ready pod.
func (c *randomCluster) findApps(pods []*corev1.Pod) error {
	for _, app := range c.with("!broken") {
		ready := kube.Filter(pods, func(pod *corev1.Pod) bool {
			return pod.Namespace == app.Namespace && pod.Labels["app"] == app.Name && kube.IsServing(pod)
		})
		if len(ready) != app.Replicas && !app.Is("shrinking") {
			return fmt.Errorf("%s has %d ready pods, and should have %d", app.Target(), len(ready), app.Replicas)
		}
		nodes := sets.New[string]()
		for _, pod := range ready {
			nodes.Insert(pod.Spec.NodeName)
		}
		app.Nodes = sets.List(nodes)
	}
	return nil
}

func (c *randomCluster) shrink(node *corev1.Node, pods []*corev1.Pod) {
	drawn := c.Nodes[slices.IndexFunc(c.Nodes, func(n *randomNode) bool { return n.Name == node.Name })]
	cpu := resource.NewMilliQuantity(int64(1000*drawn.Room+spareMilliCPU), resource.DecimalSI)
	count := int64(sparePods)
	for _, pod := range pods {
		if pod.Spec.NodeName == node.Name {
			cpu.Add(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})[corev1.ResourceCPU])
			count++
		}
	}
	for _, list := range []corev1.ResourceList{node.Status.Capacity, node.Status.Allocatable} {
		list[corev1.ResourceCPU] = *cpu
		list[corev1.ResourcePods] = *resource.NewQuantity(count, resource.DecimalSI)
	}
}
