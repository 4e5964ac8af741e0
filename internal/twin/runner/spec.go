package runner

import (
	"net/netip"
	"time"

	"github.com/kubedry/kubedry/internal/kube"
)

// ID tells one run of a program from the others of a twin.
type ID int

// Spec describes one run of an operator's program in one pod.
type Spec struct {
	ID       ID
	Workload kube.Ref
	// Revision is the same for the pods of one template.
	Revision string
	// Program, if set, is the path of a program on this machine, which takes the place of the image.
	Program string

	Hostname string
	IPs      []netip.Addr
	// Hosts is the pod's own /etc/hosts.
	Hosts string
	// Init has the containers that must run to their end before Main starts.
	Init    []Container
	Main    Container
	Volumes []Volume

	// CA and Token are for the twin's API. The token is that of the pod's ServiceAccount.
	CA    []byte
	Token string
	// Patience is how long after its start the program may still fail a call, which is then made again.
	Patience time.Duration
}

// Container is what a pod's spec says of one container, with all references resolved.
type Container struct {
	Image         string
	Command, Args []string
	Env           []string
	WorkingDir    string
	// UID and GID are nil where the image decides.
	UID, GID     *int64
	ReadOnlyRoot bool
	Mounts       []Mount
}

// Mount puts a volume into a container.
type Mount struct {
	// Volume is an index of Spec.Volumes.
	Volume        int
	Path, SubPath string
	ReadOnly      bool
}

// Volume is the content of one of a pod's volumes.
type Volume struct {
	// Projected is set for a volume that is made from objects in the API. Any other begins empty, and can be written.
	Projected bool
	// Files has the files of a projected volume, by path.
	Files map[string]File
}

// File is a file of a projected volume.
type File struct {
	Data []byte
	Mode int32
}

// Network is all that programs can reach.
type Network struct {
	// API is the Service "kubernetes". It has no Routes.
	API      Service
	Services []Service
}

// Service is a Service in a Network.
type Service struct {
	Namespace, Name string
	// Domain is the cluster's, such as cluster.local.
	Domain string
	// Addresses has what its names resolve to, with the ports that it serves there.
	Addresses []netip.AddrPort
	// Routes has, for each of Addresses, the program that answers there.
	Routes []Route
}

// Route leads to a port of a program.
type Route struct {
	ID   ID
	Port uint16
}
