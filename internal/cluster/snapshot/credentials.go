package snapshot

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/kube"
)

// Placeholders returns the placeholders that stand for credentials in s. A snapshot that was never saved has none.
func (s *Snapshot) Placeholders() *credential.Placeholders {
	placeholders := new(credential.Placeholders)
	for _, list := range s.Lists {
		for _, item := range list.Items {
			placeholders.Collect(item)
		}
	}
	return placeholders
}

// withoutCredentials returns a copy of s with a placeholder for each credential outside Secrets. Secrets are left to
// Redact. One value gets one placeholder, so a pod, its ReplicaSet or revision, and its workload still agree.
func (s *Snapshot) withoutCredentials() Snapshot {
	placeholders := s.Placeholders()
	known := new(credential.Known)
	masked := *s
	masked.Gaps = credential.MaskFields(s.Gaps, credential.MaskText)
	masked.Lists = slices.Clone(s.Lists)
	for i, list := range masked.Lists {
		if list.GroupResource() == corev1.Resource("secrets") {
			continue
		}
		masked.Lists[i].Items = mapItems(list.Items, func(item []byte) []byte {
			hasCredential := false
			replaced := credential.ReplaceInJSON(item, func(found credential.Found) string {
				hasCredential = true
				return placeholders.For(found.Value)
			})
			if hasCredential {
				known.Add(credential.DistinctiveInJSON(item)...)
			}
			return replaced
		})
	}
	// Events and statuses quote what programs print. Nobody applies them, so they need no placeholders.
	for i, list := range masked.Lists {
		if list.IsEvent() || list.GroupKind() == kube.KindPod || list.IsCustom() {
			masked.Lists[i].Items = mapItems(list.Items, func(item []byte) []byte { return maskMessages(item, known) })
		}
	}
	return masked
}

// mapItems returns what alter makes of each item. It uses all cores.
func mapItems(items []json.RawMessage, alter func([]byte) []byte) []json.RawMessage {
	altered := slices.Clone(items)
	onAllCores(len(items), func(i int) { altered[i] = alter(items[i]) })
	return altered
}

// maskMessages masks the known values in an event's message, and in the messages of an object's status.
func maskMessages(item []byte, known *credential.Known) []byte {
	if text := string(item); known.MaskValues(text) == text {
		return item
	}
	var object map[string]any
	if err := utiljson.Unmarshal(item, &object); err != nil {
		return item
	}
	var mask func(value any)
	mask = func(value any) {
		switch v := value.(type) {
		case []any:
			for _, element := range v {
				mask(element)
			}
		case map[string]any:
			if message, ok := v["message"].(string); ok {
				v["message"] = known.MaskValues(message)
			}
			for key, field := range v {
				if key != "spec" {
					mask(field)
				}
			}
		}
	}
	mask(object)
	masked, _ := json.Marshal(object) // it was decoded from JSON
	return masked
}
