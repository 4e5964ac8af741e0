package cause

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubedry/kubedry/internal/analysis/measure"
	"github.com/kubedry/kubedry/internal/kube"
)

// SelectsNoPod explains a Service whose selector matches nothing.
func SelectsNoPod(service *corev1.Service) Cause {
	return Cause{
		Message: fmt.Sprintf("its selector %q matches no pod", labels.Set(service.Spec.Selector)),
		Remedy: Advise("Make spec.selector match the labels of the pod template, or keep the pods that it selects.").
			By(measure.SelectPods{Service: kube.KindService.Of(service)}),
	}
}

// WrongPort explains a Service port whose targetPort a ready pod does not have.
func WrongPort(pod *corev1.Pod, port corev1.ServicePort) Cause {
	c := Cause{
		Chain:  []Link{PodLink(pod)},
		Remedy: Advise("Set the Service's targetPort to a port of the container, or declare that port there."),
	}
	target := port.TargetPort
	if target.Type == intstr.String {
		c.Message = fmt.Sprintf("no container port has the name of targetPort %q", target.StrVal)
		return c
	}
	c.Message = fmt.Sprintf(
		"targetPort %d is not among its ports %v, and a container is taken to listen only on those that it declares",
		target.IntVal, kube.DeclaredPorts(pod))
	return c
}
