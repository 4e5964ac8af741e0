package standin

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/cache"

	"github.com/kubedry/kubedry/internal/kube/standins"
)

func newExternalSecrets(ctx context.Context, env Env, operators *operators, crds cache.SharedIndexInformer) StandIn {
	return newSecretOperator(ctx, env, operators, crds, standins.ExternalSecrets, externalSecretTarget)
}

// externalSecretSpec is as much of an ExternalSecret's spec as the stand-in reads.
type externalSecretSpec struct {
	Target struct {
		Name           string `json:"name"`
		CreationPolicy string `json:"creationPolicy"`
		Template       struct {
			Type         corev1.SecretType `json:"type"`
			Data         map[string]string `json:"data"`
			TemplateFrom []struct{}        `json:"templateFrom"`
		} `json:"template"`
	} `json:"target"`
	Data []struct {
		SecretKey string `json:"secretKey"`
	} `json:"data"`
	DataFrom []struct{} `json:"dataFrom"`
}

// externalSecretTarget returns the Secret that the External Secrets Operator keeps for an ExternalSecret.
func externalSecretTarget(external *unstructured.Unstructured) wantedSecret {
	spec := decodeField[externalSecretSpec](external, "spec")
	policy := cmp.Or(spec.Target.CreationPolicy, "Owner")
	if policy == "None" {
		return wantedSecret{}
	}
	keys := slices.Collect(maps.Keys(spec.Target.Template.Data))
	for _, entry := range spec.Data {
		keys = append(keys, entry.SecretKey)
	}
	return wantedSecret{
		name:           cmp.Or(spec.Target.Name, external.GetName()),
		secretType:     spec.Target.Template.Type,
		keys:           keys,
		hasUnknownKeys: len(spec.DataFrom) > 0 || len(spec.Target.Template.TemplateFrom) > 0,
		isOwned:        policy == "Owner",
	}
}
