package component

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
)

func podWith(command string) *corev1.PodSpec {
	source := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/node/pki"}}
	return &corev1.PodSpec{
		Containers: []corev1.Container{{
			Command: strings.Fields(command), VolumeMounts: []corev1.VolumeMount{{Name: "pki", MountPath: "/pki"}},
		}},
		Volumes: []corev1.Volume{{Name: "pki", VolumeSource: source}},
	}
}

func TestOutcome(t *testing.T) {
	const (
		// It has a flag and a value of another version, and a file of its image.
		server = "kube-apiserver --secure-port 6443 --removed=1 --profiling=redacted " +
			"--audit-policy-file=/image/policy --tls-cert-file=/pki/server.crt " +
			"--etcd-cafile=/pki/etcd/ca.crt --client-ca-file=/pki/ca.crt"
		wrapped = "/go-runner --also-stdout /usr/local/bin/kube-apiserver --profiling"
		etcd    = "etcd --name=a --experimental-old --key-file=/pki/etcd.key"
	)
	known := pflag.NewFlagSet("", pflag.ContinueOnError)
	isSet := known.Bool("profiling", false, "")
	known.Int("secure-port", 0, "")
	for _, name := range []string{"audit-policy-file", "tls-cert-file", "etcd-cafile", "client-ca-file"} {
		known.String(name, "", "")
	}
	for _, test := range []struct{ original, old, new, lost, want string }{
		{original: server, want: "runs []"},
		{original: wrapped, old: "--profiling", new: "--any", want: "runs []"},
		{original: etcd, want: "runs []"},
		{server, "--removed=1", "--removed=2 --profiling", "", "runs [removed profiling]"},
		{server, "--secure-port 6443", "--secure_port=1", "", "runs []"},
		{server, "kube-", "/usr/local/bin/kube-", "", "runs []"},
		{server, "apiserver", "apiservr", "", "lacks kube-apiservr"},
		{server, "--secure-port", "--secure-prot", "", "Error: unknown flag: --secure-prot"},
		{server, "--secure-port", "-secure-port", "", "unknown shorthand flag"},
		{server, "6443", "high", "", `invalid argument "high"`},
		{server, "--removed", "removed", "", "does not take any arguments"},
		{server, "", "", "/node/pki/server.crt", "open /pki/server.crt: file does not exist"},
		{server, "/image/policy", "/unmounted/policy", "", "open /unmounted/policy"},
		{server, "/pki/etcd/ca.crt", "/pki/ca.crt", "", "unknown authority"},
		{server, "/pki/server.crt", "/pki/ca.crt", "", "does not match"},
		{server, "--tls-cert-file=/pki/server.crt", "", "", "--tls-cert-file is required"},
		{etcd, "--name", "--nam", "", "flag provided but not defined: -nam"},
		{etcd, "--name=a", "--name=a --quota-backend-bytes=1", "", "runs [quota-backend-bytes]"},
		{etcd, "", "", "/node/pki/etcd.key", `"level":"fatal"`},
	} {
		name := "kube-apiserver"
		if test.original == etcd {
			name = "etcd"
		}
		original, pod := podWith(test.original), podWith(strings.Replace(test.original, test.old, test.new, 1))
		files := FilesOf(name, original, "")
		delete(files, test.lost)
		o := Start{
			Name: name, Pod: pod, Original: original, Known: func() *pflag.FlagSet { return known },
			Read: func(file string) (string, error) {
				if content, exists := files[onNode(pod, file)]; exists {
					return content, nil
				}
				return "", fs.ErrNotExist
			},
		}.Outcome()
		got := o.Exit
		if o.MissingProgram != "" {
			got = "lacks " + o.MissingProgram
		} else if got == "" {
			got = fmt.Sprint("runs ", o.NotSimulated)
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("%s with %q for %q, and without %q: got %s, want %s",
				name, test.new, test.old, test.lost, got, test.want)
		}
	}
	if *isSet {
		t.Error("a check has set one of the known flags")
	}
}
