package operatorhost

import (
	"bytes"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
)

// The placeholder of a certificate and its key is good enough to serve a webhook with. But an operator that is its own
// certificate authority reads that from a Secret, and may take only the kind of key that it makes itself.

// forgetOwnKeys is for a program that has ended in the unchanged twin. It deletes the Secrets with a placeholder for a
// key which the program has read by name, and may create. The program then makes new ones, as at its installation.
func (p *Program) forgetOwnKeys() {
	h, namespace := p.host, p.launch.Pod.Namespace
	var names []string
	h.locked(func() { names = slices.Clone(p.secretsRead) })
	if !h.permissions.Allows(p.account(), "create", corev1.Resource("secrets"), namespace) {
		return
	}
	isKey := func(value []byte) bool { return bytes.Equal(value, snapshot.Placeholder(corev1.TLSPrivateKeyKey)) }
	for _, used := range kube.PodReferences(&p.launch.Pod.Spec) { // its pod could not start again without these
		if used.Kind == kube.KindSecret && !used.Optional {
			names = slices.DeleteFunc(names, func(name string) bool { return name == used.Name })
		}
	}
	for _, name := range names {
		secret, err := h.Informers.Core().V1().Secrets().Lister().Secrets(namespace).Get(name)
		if err == nil && slices.ContainsFunc(slices.Collect(maps.Values(secret.Data)), isKey) {
			// If this fails the program ends again, and is given up.
			_ = h.Client.CoreV1().Secrets(namespace).Delete(p.ctx, name, metav1.DeleteOptions{})
		}
	}
}

// noteSecretRead remembers a Secret of its own namespace that a program has asked for. The caller holds the lock.
func (p *Program) noteSecretRead(q *apiRequest) {
	isOwnSecret := q.kind().resource == corev1.Resource("secrets") && q.Namespace == p.launch.Pod.Namespace
	if isOwnSecret && q.Name != "" && !p.host.changed && !slices.Contains(p.secretsRead, q.Name) {
		p.secretsRead = append(p.secretsRead, q.Name)
	}
}
