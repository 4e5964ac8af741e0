package proposal

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubedry/kubedry/internal/analysis/measure"
	"github.com/kubedry/kubedry/internal/kube"
)

// This file has the options that change the requests and limits of containers.

// startingRequests is what a container is given that has never had a request. A twin cannot know what it uses.
var startingRequests = corev1.ResourceList{
	corev1.ResourceCPU:    resource.MustParse("100m"),
	corev1.ResourceMemory: resource.MustParse("128Mi"),
}

const mebibyte = 1 << 20

func (p proposer) setRequests(m measure.SetRequests) []Option {
	t, found := templateOf(p.After, m.Workload)
	if !found {
		return nil
	}
	var edits []Edit
	var settings []string
	remark := ""
	for _, c := range t.containers() {
		for _, name := range m.Resources {
			_, isLimited := c.Resources.Limits[name] // the limit is then the request too
			_, isRequested := c.Resources.Requests[name]
			if isLimited || isRequested || m.Container != "" && m.Container != c.Name {
				continue
			}
			amount, isOld := p.earlierRequest(c, name)
			if !isOld {
				amount, remark = startingRequests[name], " The amount is only a start: set it to what the pods use."
			}
			edits = append(edits, SetTo(c.path.To("resources", "requests", string(name)), amount))
			settings = append(settings, fmt.Sprintf("%s of %s for container %s", &amount, name, c.Name))
		}
	}
	return only(t.owner, fmt.Sprintf("Have %s request %s.%s", t.owner, strings.Join(settings, ", "), remark), edits...)
}

func (p proposer) earlierRequest(c container, name corev1.ResourceName) (resource.Quantity, bool) {
	old, existed := containerOf(p.Before, measure.Container{Workload: c.owner, Name: c.Name})
	if !existed {
		return resource.Quantity{}, false
	}
	amount, requested := old.Resources.Requests[name]
	return amount, requested
}

// correctMemoryUnit reads 512m and 512 as 512Mi.
func (p proposer) correctMemoryUnit(m measure.CorrectMemoryUnit) []Option {
	c, found := containerOf(p.After, m.Container)
	if !found {
		return nil
	}
	limit, request := c.Resources.Limits.Memory(), c.Resources.Requests.Memory()
	if limit.IsZero() || limit.Format == resource.BinarySI {
		return nil
	}
	// The API server writes 2000m as 2. That is too little in Mi too, so it is taken to have had an m.
	isInThousandths := limit.MilliValue()%1000 != 0 || limit.Value()*mebibyte < 4*kube.LeastMemoryToStart
	inMebibytes := func(amount *resource.Quantity) string {
		if isInThousandths {
			return fmt.Sprintf("%dMi", amount.MilliValue())
		}
		return fmt.Sprintf("%dMi", amount.Value())
	}
	edits := []Edit{SetTo(c.path.To("resources", "limits", "memory"), inMebibytes(limit))}
	if !request.IsZero() {
		edits = append(edits, SetTo(c.path.To("resources", "requests", "memory"), inMebibytes(request)))
	}
	summary := fmt.Sprintf("Write the memory of %s in Mi, which makes its limit %s.", c, inMebibytes(limit))
	return only(c.owner, summary, edits...)
}

// fitHeap leaves a quarter of the limit for what a JVM needs beside its heap.
func (p proposer) fitHeap(m measure.FitHeap) []Option {
	c, found := containerOf(p.After, m.Container)
	if !found {
		return nil
	}
	old, existed := containerOf(p.Before, m.Container)
	if existed && !old.Resources.Limits.Memory().Equal(*c.Resources.Limits.Memory()) {
		return nil // the limit is what the change is about
	}
	const step = 256 * mebibyte
	limit := resource.NewQuantity((m.Heap/3*4+step-1)/step*step, resource.BinarySI)
	return only(c.owner, fmt.Sprintf("Raise the memory limit of %s to %s, which holds its heap.", c, limit),
		SetTo(c.path.To("resources", "limits", "memory"), limit))
}
