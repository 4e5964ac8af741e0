package shell

import "path"

// whyNotSimulated explains the lack of a program that an operator expects. It returns "" for any other program.
func whyNotSimulated(program string) string {
	switch path.Base(program) {
	case "etcdctl", "etcdutl":
		return "etcd's tools and backups are not simulated; kubedry snapshot saves a lab"
	case "kubeadm":
		return "kubeadm is not simulated; change the files that it writes, in /etc/kubernetes and /var/lib/kubelet"
	case "kubelet":
		return "running it by hand is not simulated; put its flags in /etc/default/kubelet, and restart its service"
	case "vi", "vim", "nano":
		return "an editor is not simulated; use sed -i, or cat with a redirection"
	}
	return ""
}
