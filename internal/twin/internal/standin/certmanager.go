package standin

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/cache"

	"github.com/kubedry/kubedry/internal/kube/standins"
)

func newCertManager(ctx context.Context, env Env, operators *operators, crds cache.SharedIndexInformer) StandIn {
	return newSecretOperator(ctx, env, operators, crds, standins.CertManager, certificateSecret)
}

// certificateSpec is as much of a Certificate's spec as the stand-in reads.
type certificateSpec struct {
	SecretName string `json:"secretName"`
}

// certificateSecret returns the Secret that cert-manager keeps for a Certificate.
func certificateSecret(certificate *unstructured.Unstructured) wantedSecret {
	return wantedSecret{
		name:       decodeField[certificateSpec](certificate, "spec").SecretName,
		secretType: corev1.SecretTypeTLS,
		keys:       []string{corev1.TLSCertKey, corev1.TLSPrivateKeyKey, corev1.ServiceAccountRootCAKey},
	}
}
