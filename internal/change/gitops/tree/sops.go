package tree

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/kio"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
)

// This file reads what SOPS has encrypted, with no key. SOPS keeps a file's keys, replaces each value, and adds its own
// metadata: under the key sops in YAML and JSON, and under keys that start with sops_ in a file of variables.

var (
	encryptedValue = regexp.MustCompile(`ENC\[AES256_GCM,data:[^\]]*,type:(\w+)\]`)
	// checksum is the part of the metadata that every encrypted file has.
	checksum         = regexp.MustCompile(`(?m)(^\s+mac: |"mac": ?"|^sops_mac=)ENC\[AES256_GCM,`)
	variableMetadata = regexp.MustCompile(`(?m)^(sops_|#).*\n?`)
)

// IsEncrypted reports whether SOPS has encrypted a file.
func IsEncrypted(data []byte) bool {
	return bytes.Contains(data, []byte("ENC[AES256_GCM,")) && checksum.Match(data)
}

// withPlaceholders returns an encrypted file as it would be if each of its values were a placeholder.
func withPlaceholders(name string, data []byte) []byte {
	documents, err := kio.FromBytes(data)
	if err != nil || len(documents) == 0 || documents[0].Field("sops") == nil {
		return encryptedValue.ReplaceAllLiteral(variableMetadata.ReplaceAll(data, nil), snapshot.Placeholder(""))
	}
	for _, document := range documents {
		_, _ = document.Pipe(yaml.Clear("sops")) // the document is a mapping
		replaceValues(document.YNode(), "", document.GetKind() == "Secret", false)
	}
	// SOPS wraps a file of any other format in a document with this one key.
	if fields, _ := documents[0].Fields(); slices.Equal(fields, []string{"data"}) {
		return snapshot.Placeholder(filepath.Base(name))
	}
	if filepath.Ext(name) == ".json" {
		text, _ := json.Marshal(documents[0]) // what was decoded can be encoded
		return text
	}
	text, _ := kio.StringAll(documents) // likewise
	return []byte(text)
}

// replaceValues replaces the encrypted values at and below a node, which stands under key.
// isSecret is set for the root of a Secret, and isBase64 below its data.
func replaceValues(node *yaml.Node, key string, isSecret, isBase64 bool) {
	node.HeadComment, node.LineComment, node.FootComment = "", "", "" // comments are encrypted too
	for i, inner := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 1 {
			key = node.Content[i-1].Value
		}
		replaceValues(inner, key, false, isBase64 || isSecret && key == "data")
	}
	match := encryptedValue.FindStringSubmatch(node.Value)
	switch {
	case match == nil:
	case isBase64:
		node.Value = base64.StdEncoding.EncodeToString(snapshot.Placeholder(key))
	case match[1] == "int" || match[1] == "float":
		node.Value, node.Tag, node.Style = "1", yaml.NodeTagInt, 0
	case match[1] == "bool":
		node.Value, node.Tag, node.Style = "false", yaml.NodeTagBool, 0
	default:
		node.Value = string(snapshot.Placeholder(key))
	}
}

// EncryptedFiles returns the paths from Root of the encrypted files that have been read, in order.
func (r *Reader) EncryptedFiles() []string { return slices.Sorted(maps.Keys(r.encrypted)) }

// Ciphertext returns the encrypted form of one value of a Secret that was made from the files which have been read.
// If no manifest has the Secret, a generator has made it, and the result is all the other encrypted files.
func (r *Reader) Ciphertext(secret, key string) string {
	var others string
	for _, name := range r.EncryptedFiles() {
		documents, _ := kio.FromBytes(r.encrypted[name]) // a file of variables has none
		documents = slices.DeleteFunc(documents, func(d *yaml.RNode) bool { return d.GetKind() != "Secret" })
		if len(documents) == 0 {
			others += string(r.encrypted[name])
		}
		for _, document := range documents {
			if strings.Contains(secret, document.GetName()) { // an overlay may add a prefix and a suffix
				return valueOf(document, "data", key) + valueOf(document, "stringData", key)
			}
		}
	}
	return others
}

func valueOf(secret *yaml.RNode, field, key string) string {
	value, _ := secret.Pipe(yaml.Get(field), yaml.Get(key)) // a missing value is empty
	return yaml.GetValue(value)
}
