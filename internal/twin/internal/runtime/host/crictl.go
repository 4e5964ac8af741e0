package host

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/busybox"
)

// RuntimeUnit is the name of the systemd service that runs containers.
const RuntimeUnit = "containerd"

// Container is one run of a container, as the container runtime lists it.
type Container struct {
	ID, Name, Image string
	Pod             types.NamespacedName
	Attempt         int32
	Created         time.Time
	Running         bool
	Log             *Log
	// Kill ends the container at once.
	Kill func()
}

// shortID is how many characters of a container's ID crictl ps shows.
const shortID = 13

// crictl is the program of that name, with the subcommands ps, logs and stop.
func (m *Machine) crictl(c *busybox.Call) error {
	for _, u := range m.units {
		active, _ := u.state()
		if u.Name == RuntimeUnit && active != "active" {
			return errors.New("dial unix /run/containerd/containerd.sock: connect: no such file or directory")
		}
	}
	named, err := regexp.Compile(c.Value("name"))
	if err != nil || len(c.Operands) == 0 {
		return c.UnsupportedUsage()
	}
	all := m.Containers()
	slices.SortFunc(all, func(a, b Container) int {
		return cmp.Or(b.Created.Compare(a.Created), cmp.Compare(a.ID, b.ID))
	})
	switch verb, ids := c.Operands[0], c.Operands[1:]; {
	case verb == "ps":
		listed := kube.Filter(all, func(container Container) bool {
			return (container.Running || c.Has("a")) && named.MatchString(container.Name)
		})
		return listContainers(c, listed)
	case verb == "logs" && len(ids) == 1:
		return printContainerLog(c, all, ids[0])
	case verb == "stop" && len(ids) > 0:
		return stopContainers(c, all, ids)
	}
	return c.Unsupported("a crictl other than ps, logs ID and stop ID")
}

// findContainer returns the first container whose ID begins with id.
func findContainer(all []Container, id string) (Container, error) {
	i := slices.IndexFunc(all, func(r Container) bool { return strings.HasPrefix(r.ID, id) })
	if i < 0 {
		return Container{}, fmt.Errorf("container %q not found", id)
	}
	return all[i], nil
}

func printContainerLog(c *busybox.Call, all []Container, id string) error {
	container, err := findContainer(all, id)
	if err != nil {
		return err
	}
	tail, err := c.Number("tail", -1)
	if err != nil {
		return err
	}
	return container.Log.Read(c.Context(), ReadOptions{Tail: tail, Follow: c.Has("f")}, writeTo(c.Stdout))
}

func stopContainers(c *busybox.Call, all []Container, ids []string) error {
	for _, id := range ids {
		container, err := findContainer(all, id)
		if err != nil {
			return err
		}
		container.Kill()
		c.Println(id)
	}
	return nil
}

func listContainers(c *busybox.Call, listed []Container) error {
	var rows [][]string
	if !c.Has("q") {
		rows = append(rows, []string{"CONTAINER", "IMAGE", "CREATED", "STATE", "NAME", "ATTEMPT", "POD", "NAMESPACE"})
	}
	for _, r := range listed {
		row := []string{r.ID}
		state := "Exited"
		if r.Running {
			state = "Running"
		}
		if !c.Has("q") {
			row = []string{
				r.ID[:min(shortID, len(r.ID))], r.Image, duration.HumanDuration(time.Since(r.Created)) + " ago",
				state, r.Name, strconv.Itoa(int(r.Attempt)), r.Pod.Name, r.Pod.Namespace,
			}
		}
		rows = append(rows, row)
	}
	return c.Table(rows...)
}
