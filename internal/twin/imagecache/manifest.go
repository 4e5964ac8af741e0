package imagecache

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	ociv1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/opencontainers/go-digest"

	"github.com/kubedry/kubedry/internal/twin/registry"
)

const (
	// platform is the only one whose images can run here.
	platform = "linux/" + runtime.GOARCH
	// maxDocumentBytes bounds what is read into memory: an index, a manifest, a configuration or /etc/passwd.
	maxDocumentBytes = 16 << 20
)

// blobSource is a registry or an OCI layout.
type blobSource interface {
	OpenManifest(context.Context, ociv1.Hash) (io.ReadCloser, error)
	OpenBlob(context.Context, ociv1.Hash) (io.ReadCloser, error)
}

// content is an image for this platform whose layers have not been read.
type content struct {
	// id is the digest of the configuration. That has the digests of the layers, so it stands for all of the image,
	// however that was compressed and wherever it came from.
	id ociv1.Hash
	// digest becomes Image.Digest.
	digest ociv1.Hash
	config ociv1.ConfigFile
	layers []layer
}

// layer is a tar archive, which may be compressed.
type layer struct {
	open func() (io.ReadCloser, error)
	// size is that of what open returns.
	size int64
	// diffID is the digest of the archive when it is not compressed.
	diffID ociv1.Hash
}

// readImage reads the image of a manifest, or the one that an index has for this platform.
func readImage(ctx context.Context, source blobSource, top ociv1.Descriptor) (*content, error) {
	manifest, err := readManifest(ctx, source, top.Digest)
	if err != nil {
		return nil, err
	}
	if mediaType := manifest.Config.MediaType; !mediaType.IsConfig() {
		return nil, fmt.Errorf("it is not a container image: its configuration has the type %q", mediaType)
	}
	config, err := readVerified(ctx, source.OpenBlob, manifest.Config.Digest)
	if err != nil {
		return nil, err
	}
	var layers []layer
	for _, descriptor := range manifest.Layers {
		open := func() (io.ReadCloser, error) { return source.OpenBlob(ctx, descriptor.Digest) }
		layers = append(layers, layer{open: open, size: descriptor.Size})
	}
	found, err := newContent(config, layers)
	if err != nil {
		return nil, err
	}
	found.digest = top.Digest
	return found, nil
}

// readManifest follows indexes down to a manifest. Since digests are verified, they cannot form a cycle.
func readManifest(ctx context.Context, source blobSource, hash ociv1.Hash) (*ociv1.Manifest, error) {
	data, err := readVerified(ctx, source.OpenManifest, hash)
	if err != nil {
		return nil, err
	}
	var document struct {
		ociv1.Manifest
		// Manifests is set in an index.
		Manifests []ociv1.Descriptor `json:"manifests"`
	}
	if err := json.Unmarshal(data, &document); err != nil {
		return nil, fmt.Errorf("its manifest is not valid: %w", err)
	}
	if document.SchemaVersion != 2 {
		return nil, fmt.Errorf("its manifest has schema version %d, and only 2 can be read", document.SchemaVersion)
	}
	if len(document.Manifests) == 0 {
		return &document.Manifest, nil
	}
	fitting, err := forThisPlatform(document.Manifests)
	if err != nil {
		return nil, err
	}
	return readManifest(ctx, source, fitting[0].Digest)
}

// forThisPlatform returns the entries of an index that fit this machine best. There is at least one.
func forThisPlatform(entries []ociv1.Descriptor) ([]ociv1.Descriptor, error) {
	var baseline, variants, unstated []ociv1.Descriptor
	var others []string
	for _, entry := range entries {
		switch p := entry.Platform; {
		case p == nil:
			unstated = append(unstated, entry)
		case p.OS == "unknown": // an attestation
		case p.OS != "linux" || p.Architecture != runtime.GOARCH:
			others = append(others, p.String())
		case slices.Contains([]string{"", "v1", "v8"}, p.Variant): // what every amd64 or arm64 processor runs
			baseline = append(baseline, entry)
		default:
			variants = append(variants, entry)
		}
	}
	for _, fitting := range [][]ociv1.Descriptor{baseline, variants, unstated} {
		if len(fitting) > 0 {
			return fitting, nil
		}
	}
	return nil, wrongPlatform(others...)
}

func wrongPlatform(others ...string) error {
	if len(others) == 0 {
		return errors.New("it is not built for any platform")
	}
	return fmt.Errorf("it is not built for this machine's %s, only for %s", platform, strings.Join(others, ", "))
}

// newContent checks that a configuration fits this machine and the layers.
func newContent(config []byte, layers []layer) (*content, error) {
	id := ociv1.Hash{Algorithm: "sha256", Hex: digest.SHA256.FromBytes(config).Encoded()}
	found := &content{id: id, digest: id, layers: layers}
	if err := json.Unmarshal(config, &found.config); err != nil {
		return nil, fmt.Errorf("its configuration is not valid: %w", err)
	}
	system, architecture := found.config.OS, found.config.Architecture
	if system != "" && system != "linux" || !registry.RunsOn(architecture, runtime.GOARCH) {
		return nil, wrongPlatform(system + "/" + architecture)
	}
	diffIDs := found.config.RootFS.DiffIDs
	if len(diffIDs) != len(layers) {
		return nil, fmt.Errorf("its configuration lists %d layers, and its manifest %d", len(diffIDs), len(layers))
	}
	for i := range layers {
		layers[i].diffID = diffIDs[i]
	}
	return found, nil
}

// readVerified reads a small blob and checks it against its digest.
func readVerified(
	ctx context.Context, open func(context.Context, ociv1.Hash) (io.ReadCloser, error), hash ociv1.Hash,
) ([]byte, error) {
	verifier, err := verifierOf(hash)
	if err != nil {
		return nil, err
	}
	blob, err := open(ctx, hash)
	if err != nil {
		return nil, err
	}
	defer closeQuietly(blob)
	data, err := readDocument(io.TeeReader(blob, verifier))
	if err != nil {
		return nil, fmt.Errorf("blob %s: %w", hash, err)
	}
	if !verifier.Verified() {
		return nil, fmt.Errorf("blob %s does not match its digest", hash)
	}
	return data, nil
}

func verifierOf(hash ociv1.Hash) (digest.Verifier, error) {
	parsed, err := digest.Parse(hash.String())
	if err != nil {
		return nil, errors.New("a digest is missing or not valid")
	}
	return parsed.Verifier(), nil
}

func readDocument(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxDocumentBytes+1))
	if len(data) > maxDocumentBytes {
		return nil, fmt.Errorf("it is larger than %d MiB", maxDocumentBytes>>20)
	}
	return data, err
}
