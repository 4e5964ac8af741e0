package kubelet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	apiresource "k8s.io/kubernetes/pkg/api/v1/resource"
	"k8s.io/kubernetes/pkg/fieldpath"
	"k8s.io/kubernetes/pkg/kubelet/envvars"
	"k8s.io/kubernetes/third_party/forked/golang/expansion"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/host"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/shell"
)

// environment holds a container's variables as they were when it started.
type environment struct {
	// values has the variables of the container's own spec.
	values map[string]string
	// standIns has the variables whose values are made up, and says what each value stands in for.
	standIns map[string]string
	// services returns the variables that describe Services. They are many and seldom read, so they are made on demand.
	services func() map[string]string
	// expanded is how many bytes $(NAME) references have added to variables and arguments.
	expanded int
}

// expand replaces each $(NAME) in text. If the result depends on a made-up value, standIn says what that stands in for.
// Once kube.MaxExpanded has been passed, a reference expands to nothing.
func (e *environment) expand(text string) (expanded, standIn string) {
	expanded = expansion.Expand(text, func(name string) string {
		standIn = cmp.Or(standIn, e.standIns[name])
		value := expansion.MappingFuncFor(e.values, e.services())(name)
		e.expanded += len(value)
		if e.expanded > kube.MaxExpanded {
			value, standIn = "", shell.ErrMemoryLimit.What
		}
		return value
	})
	return expanded, standIn
}

// set sets a variable. standIn is empty unless the value is made up.
func (e *environment) set(name, value, standIn string) {
	e.values[name] = value
	if standIn == "" {
		delete(e.standIns, name)
	} else {
		e.standIns[name] = standIn
	}
}

// list returns all the variables as NAME=VALUE. If two have the same name, the later one counts.
func (e *environment) list(hostname string, ofImage map[string]string) []string {
	list := host.DefaultEnv(hostname)
	for _, values := range []map[string]string{ofImage, e.services(), e.values} {
		for name, value := range values {
			list = append(list, name+"="+value)
		}
	}
	return list
}

// environment returns as many of a container's variables as it can, and the first error that a kubelet would stop at.
// It mirrors makeEnvironmentVariables in k8s.io/kubernetes/pkg/kubelet/kubelet_pods.go.
func (w *worker) environment(c *container) (*environment, error) {
	fleet, pod, now := w.kubelet.fleet, w.pod, time.Now()
	env := &environment{
		values:   map[string]string{},
		standIns: map[string]string{},
		services: sync.OnceValue(func() map[string]string { return fleet.serviceVariables(pod, now) }),
	}
	var firstErr error
	for _, from := range c.spec.EnvFrom {
		err := w.setAllFrom(env, from)
		if firstErr == nil {
			firstErr = err
		}
	}
	for _, v := range c.spec.Env {
		if v.ValueFrom == nil {
			value, standIn := env.expand(v.Value)
			env.set(v.Name, value, standIn)
			continue
		}
		err := w.setFrom(env, v.Name, v.ValueFrom, c.spec.Name)
		if firstErr == nil {
			firstErr = err
		}
	}
	return env, firstErr
}

// setAllFrom sets the variables of one entry of a container's envFrom.
func (w *worker) setAllFrom(env *environment, from corev1.EnvFromSource) (err error) {
	var data map[string]string
	var standIn string
	if ref := from.ConfigMapRef; ref != nil {
		data, err = w.configMapData(ref.Name, ref.Optional)
	} else if ref := from.SecretRef; ref != nil {
		data, standIn, err = w.secretData(ref.Name, ref.Optional)
	}
	for key, value := range data {
		env.set(from.Prefix+key, value, standIn)
	}
	return err
}

func (w *worker) configMapData(name string, optional *bool) (map[string]string, error) {
	source, err := w.configMap(name, optional)
	return source.Data, err
}

func (w *worker) secretData(name string, optional *bool) (data map[string]string, standIn string, err error) {
	source, err := w.secret(name, optional)
	data = map[string]string{}
	for key, value := range source.Data {
		data[key] = string(value)
	}
	return data, w.kubelet.fleet.secretStandIn(), err
}

// secretStandIn says what the values of Secrets stand in for. It returns "" unless they are a copy's placeholders.
func (f *Fleet) secretStandIn() string {
	if f.Copied {
		return "the value of a Secret"
	}
	return ""
}

// setFrom sets a variable of a container from its valueFrom.
func (w *worker) setFrom(env *environment, name string, from *corev1.EnvVarSource, container string) error {
	setFromKey := func(kind, source, key string, optional *bool, data map[string]string, standIn string) error {
		if value, ok := data[key]; ok {
			env.set(name, value, standIn)
		} else if required(optional) {
			return fmt.Errorf("couldn't find key %s in %s %s/%s", key, kind, w.pod.Namespace, source)
		}
		return nil
	}
	switch {
	case from.ConfigMapKeyRef != nil:
		ref := from.ConfigMapKeyRef
		data, err := w.configMapData(ref.Name, ref.Optional)
		if err != nil {
			return err
		}
		return setFromKey("ConfigMap", ref.Name, ref.Key, ref.Optional, data, "")
	case from.SecretKeyRef != nil:
		ref := from.SecretKeyRef
		data, standIn, err := w.secretData(ref.Name, ref.Optional)
		if err != nil {
			return err
		}
		return setFromKey("Secret", ref.Name, ref.Key, ref.Optional, data, standIn)
	case from.FileKeyRef != nil:
		env.set(name, "", "a variable that is read from a file")
	default:
		env.set(name, w.downwardAPIValue(from.FieldRef, from.ResourceFieldRef, container), "")
	}
	return nil
}

// downwardAPIValue returns a field of the pod, or else a resource of one of its containers, which is container unless
// the selector names another. It ignores errors, because the API server has validated the selectors.
func (w *worker) downwardAPIValue(
	field *corev1.ObjectFieldSelector, resource *corev1.ResourceFieldSelector, container string,
) string {
	switch {
	case resource != nil:
		value, _ := apiresource.ExtractResourceValueByContainerNameAndNodeAllocatable(
			resource, w.pod, cmp.Or(resource.ContainerName, container), w.kubelet.initialNode.Status.Allocatable)
		return value
	case field != nil:
		return w.podField(field.FieldPath)
	}
	return ""
}

// podField mirrors podFieldSelectorRuntimeValue in k8s.io/kubernetes/pkg/kubelet/kubelet_pods.go.
func (w *worker) podField(path string) string {
	switch path {
	case "spec.nodeName":
		return w.pod.Spec.NodeName
	case "spec.serviceAccountName":
		return w.pod.Spec.ServiceAccountName
	case "status.hostIP":
		return w.kubelet.hostIPs()[0]
	case "status.hostIPs":
		return strings.Join(w.kubelet.hostIPs(), ",")
	case "status.podIP":
		return cmp.Or(w.ips...) // the pod may have no address yet
	case "status.podIPs":
		return strings.Join(w.ips, ",")
	}
	value, _ := fieldpath.ExtractFieldPathAsString(w.pod, path)
	return value
}

// serviceVariables returns the variables that tell a pod of the Services that existed at a time.
// It mirrors getServiceEnvVarMap in k8s.io/kubernetes/pkg/kubelet/kubelet_pods.go.
func (f *Fleet) serviceVariables(pod *corev1.Pod, at time.Time) map[string]string {
	var services []*corev1.Service
	if api, err := f.services.Services(metav1.NamespaceDefault).Get("kubernetes"); err == nil {
		services = append(services, api)
	}
	if ptr.Deref(pod.Spec.EnableServiceLinks, true) {
		linked, _ := f.services.Services(pod.Namespace).List(labels.Everything()) // a lister never fails
		for _, service := range linked {
			if !service.CreationTimestamp.After(at) {
				services = append(services, service)
			}
		}
	}
	services = slices.DeleteFunc(services, func(s *corev1.Service) bool { return len(s.Spec.Ports) == 0 })
	variables := map[string]string{}
	for _, v := range envvars.FromServices(services) {
		variables[v.Name] = v.Value
	}
	return variables
}
