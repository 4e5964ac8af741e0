package host

import (
	cryptorand "crypto/rand"
	"io"
	"strings"

	"github.com/kubedry/kubedry/internal/twin/internal/runtime/busybox"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/vfs"
)

// ImageFile is the guess that is reported when a script uses a file that only the container's image could supply.
const ImageFile = "a file of its image"

// PopulateRoot gives an empty root directory the directories, devices and files that any Linux has.
func PopulateRoot(root *vfs.Node, hostname string) {
	const dirs = "bin home mnt opt root run srv usr/bin usr/local/bin usr/share var/lib var/log var/run"
	for dir := range strings.FieldsSeq(dirs) {
		root.Ensure(dir)
	}
	root.Put("/tmp", vfs.NewDir(0o777))
	root.Put("/etc/hostname", vfs.NewFile(hostname+"\n", 0o644))
	root.Put("/etc/os-release", vfs.NewFile("NAME=\"Simulated Linux\"\nID=kubedry\n", 0o644).StandingInFor(ImageFile))
	root.Put("/etc/passwd", vfs.NewFile("root:x:0:0:root:/root:/bin/sh\n", 0o644).StandingInFor(ImageFile))
	discard := func([]byte) error { return nil }
	for name, open := range map[string]func() io.Reader{
		"null":    func() io.Reader { return strings.NewReader("") },
		"zero":    func() io.Reader { return zeros{} },
		"random":  func() io.Reader { return cryptorand.Reader },
		"urandom": func() io.Reader { return cryptorand.Reader },
	} {
		root.Put("/dev/"+name, vfs.NewDevice(vfs.Device{Open: open, Write: discard}))
	}
}

type zeros struct{}

func (zeros) Read(b []byte) (int, error) {
	clear(b)
	return len(b), nil
}

// defaultSysctls has a freshly booted kernel's values of the sysctls that are simulated. Only ip_forward has an effect.
var defaultSysctls = map[string]string{
	"net.core.somaxconn":                  "4096",
	"net.core.rmem_max":                   "212992",
	"net.core.wmem_max":                   "212992",
	"net.core.netdev_max_backlog":         "1000",
	"net.bridge.bridge-nf-call-iptables":  "1",
	"net.netfilter.nf_conntrack_max":      "131072",
	"net.ipv4.ip_forward":                 "0",
	"net.ipv4.ip_local_port_range":        "32768\t60999",
	"net.ipv4.ip_unprivileged_port_start": "1024",
	"net.ipv4.ping_group_range":           "1\t0",
	"net.ipv4.tcp_fin_timeout":            "60",
	"net.ipv4.tcp_keepalive_intvl":        "75",
	"net.ipv4.tcp_keepalive_probes":       "9",
	"net.ipv4.tcp_keepalive_time":         "7200",
	"net.ipv4.tcp_max_syn_backlog":        "1024",
	"net.ipv4.tcp_syncookies":             "1",
	"net.ipv4.tcp_tw_reuse":               "2",
	"net.ipv6.conf.all.forwarding":        "0",
	"kernel.msgmax":                       "8192",
	"kernel.pid_max":                      "4194304",
	"kernel.panic":                        "0",
	"kernel.shm_rmid_forced":              "0",
	"fs.file-max":                         "9223372036854775807",
	"fs.inotify.max_user_instances":       "128",
	"fs.inotify.max_user_watches":         "8192",
	"vm.max_map_count":                    "65530",
	"vm.overcommit_memory":                "1",
	"vm.swappiness":                       "60",
}

// NewSysctlFile returns the file below /proc/sys of a sysctl with a value.
func NewSysctlFile(value string) *vfs.Node { return vfs.NewFile(value+"\n", 0o644) }

// resetSysctls puts back the default values. It keeps the directories, which containers have mounted.
func resetSysctls(sysctls *vfs.Node) {
	for name, value := range defaultSysctls {
		sysctls.Put(busybox.SysctlPath(name), NewSysctlFile(value).StandingInFor("a setting of the node's kernel"))
	}
}

// NewSysctlTree returns /proc/sys as it is on a node that is ready for pods, and in a new network namespace there.
func NewSysctlTree() *vfs.Node {
	sysctls := vfs.NewDir(0o755)
	resetSysctls(sysctls)
	sysctls.Put("net/ipv4/ip_forward", NewSysctlFile("1"))
	return sysctls
}
