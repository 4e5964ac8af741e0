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

	"github.com/kubedry/kubedry/internal/twin/internal/runtime/host"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/shell"
)

const secretValue = "the value of a Secret"

// environment is a container's own variables, as they were when it started.
type environment struct {
	values map[string]string
	// standIns has those whose values are made up, and what each stands in for.
	standIns map[string]string
	// services returns the variables that tell of Services, which are many and seldom read.
	services func() map[string]string
	// expanded is how many bytes references have added, to variables and to arguments.
	expanded int
}

// maxExpanded is the room that Linux has by default for a program's arguments and variables together.
// Without a limit, forty variables that each name the one before twice would take a terabyte.
const maxExpanded = 2 << 20

// expand replaces $(NAME), and says what the result rests on if that is made up. Past maxExpanded, a reference is left empty.
func (e *environment) expand(text string) (expanded, standIn string) {
	return expansion.Expand(text, func(name string) string {
		standIn = cmp.Or(standIn, e.standIns[name])
		value := expansion.MappingFuncFor(e.values, e.services())(name)
		if e.expanded += len(value); e.expanded > maxExpanded {
			value, standIn = "", shell.ErrMemoryLimit.What
		}
		return value
	}), standIn
}

func (e *environment) set(name, value, standIn string) {
	if e.values[name], e.standIns[name] = value, standIn; standIn == "" {
		delete(e.standIns, name)
	}
}

// list returns all of it as NAME=VALUE. Of two with one name the later counts.
func (e *environment) list(hostname string) []string {
	list := host.DefaultEnv(hostname)
	for _, values := range []map[string]string{e.services(), e.values} {
		for name, value := range values {
			list = append(list, name+"="+value)
		}
	}
	return list
}

// environment returns as much as it can, and the first thing that the kubelet would miss.
func (w *worker) environment(c *container) (*environment, error) {
	fleet, pod, now := w.kubelet.fleet, w.pod, time.Now()
	env := &environment{values: map[string]string{}, standIns: map[string]string{}}
	env.services = sync.OnceValue(func() map[string]string { return fleet.serviceVariables(pod, now) })
	var missed error
	for _, from := range c.spec.EnvFrom {
		var data map[string]string
		var standIn string
		var err error
		if ref := from.ConfigMapRef; ref != nil {
			data, err = w.configMapData(ref.Name, ref.Optional)
		} else if ref := from.SecretRef; ref != nil {
			data, standIn, err = w.secretData(ref.Name, ref.Optional)
		}
		for key, value := range data {
			env.set(from.Prefix+key, value, standIn)
		}
		missed = cmp.Or(missed, err)
	}
	for _, v := range c.spec.Env {
		if v.ValueFrom == nil {
			value, standIn := env.expand(v.Value)
			env.set(v.Name, value, standIn)
		} else {
			missed = cmp.Or(missed, w.setFrom(env, v.Name, v.ValueFrom, c.spec.Name))
		}
	}
	return env, missed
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

func (f *Fleet) secretStandIn() string {
	if f.Copied {
		return secretValue
	}
	return ""
}

func (w *worker) setFrom(env *environment, name string, from *corev1.EnvVarSource, container string) error {
	take := func(kind, source, key string, optional *bool, data map[string]string, standIn string) error {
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
		return cmp.Or(err, take("ConfigMap", ref.Name, ref.Key, ref.Optional, data, ""))
	case from.SecretKeyRef != nil:
		ref := from.SecretKeyRef
		data, standIn, err := w.secretData(ref.Name, ref.Optional)
		return cmp.Or(err, take("Secret", ref.Name, ref.Key, ref.Optional, data, standIn))
	case from.FileKeyRef != nil:
		env.set(name, "", "a variable that is read from a file")
	default:
		env.set(name, w.downwardAPIValue(from.FieldRef, from.ResourceFieldRef, container), "")
	}
	return nil
}

// downward returns a field of the pod, or a resource of one of its containers. The API server has checked that there is such a thing.
func (w *worker) downwardAPIValue(field *corev1.ObjectFieldSelector, amount *corev1.ResourceFieldSelector, container string) (value string) {
	pod, hostIPs := w.pod, w.kubelet.hostIPs()
	if amount != nil {
		value, _ = apiresource.ExtractResourceValueByContainerNameAndNodeAllocatable(amount, pod, cmp.Or(amount.ContainerName, container), w.kubelet.initialNode.Status.Allocatable)
	} else if field != nil {
		value, _ = fieldpath.ExtractFieldPathAsString(pod, field.FieldPath)
		value = cmp.Or(value, map[string]string{
			"spec.nodeName": pod.Spec.NodeName, "spec.serviceAccountName": pod.Spec.ServiceAccountName,
			"status.hostIP": hostIPs[0], "status.hostIPs": strings.Join(hostIPs, ","),
			"status.podIP": cmp.Or(w.ips...), "status.podIPs": strings.Join(w.ips, ","),
		}[field.FieldPath])
	}
	return value
}

// serviceVariables tells a pod of the Services that there were at a time.
func (f *Fleet) serviceVariables(pod *corev1.Pod, at time.Time) map[string]string {
	var services []*corev1.Service
	if api, err := f.services.Services(metav1.NamespaceDefault).Get("kubernetes"); err == nil {
		services = append(services, api)
	}
	if ptr.Deref(pod.Spec.EnableServiceLinks, true) {
		linked, _ := f.services.Services(pod.Namespace).List(labels.Everything())
		services = append(services, slices.DeleteFunc(linked, func(s *corev1.Service) bool { return s.CreationTimestamp.After(at) })...)
	}
	variables := map[string]string{}
	for _, v := range envvars.FromServices(slices.DeleteFunc(services, func(s *corev1.Service) bool { return len(s.Spec.Ports) == 0 })) {
		variables[v.Name] = v.Value
	}
	return variables
}
