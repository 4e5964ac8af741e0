package imagecache

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/google/go-containerregistry/pkg/v1/partial"
	"k8s.io/apimachinery/pkg/api/resource"
)

// unpackLayers applies layers to an empty directory, from the lowest up. After an error the directory is of no use.
func unpackLayers(ctx context.Context, dir string, layers []layer, maxBytes int64, progress *meter) error {
	t, err := openTree(dir, maxBytes)
	if err != nil {
		return err
	}
	defer closeQuietly(t.root)
	var size int64
	for _, l := range layers {
		size += l.size
	}
	progress.startStep(size, 1)
	for i, l := range layers {
		if err := unpackLayer(ctx, t, l, progress); err != nil {
			return fmt.Errorf("layer %d of %d: %w", i+1, len(layers), err)
		}
	}
	return nil
}

func unpackLayer(ctx context.Context, t *tree, l layer, progress *meter) error {
	verifier, err := verifierOf(l.diffID)
	if err != nil {
		return err
	}
	blob, err := l.open()
	if err != nil {
		return err
	}
	defer closeQuietly(blob)
	if err := t.extract(ctx, progress.watch(blob), verifier); err != nil {
		return err
	}
	if !verifier.Verified() {
		return fmt.Errorf("it does not match its digest %s", l.diffID)
	}
	return nil
}

// extract applies a tar archive, which may be compressed with gzip or zstd. It copies all of the uncompressed archive
// to digester.
func (t *tree) extract(ctx context.Context, archive io.Reader, digester io.Writer) error {
	err := t.extractEntries(ctx, archive, digester)
	switch {
	case errors.Is(err, tar.ErrHeader):
		return errors.New("it is damaged, or is not a tar archive (plain, or compressed with gzip or zstd)")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("it is cut short, or is not a tar archive")
	}
	return err
}

func (t *tree) extractEntries(ctx context.Context, archive io.Reader, digester io.Writer) error {
	uncompressed, err := decompress(archive)
	if err != nil {
		return err
	}
	defer closeQuietly(uncompressed)
	stream := io.TeeReader(&boundedReader{ctx: ctx, reader: uncompressed, budget: &t.read}, digester)
	entries := tar.NewReader(stream)
	t.startLayer()
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			// A digest also covers the padding after the last entry.
			_, err := io.Copy(io.Discard, stream)
			return err
		}
		if err != nil {
			return err
		}
		if err := t.apply(header, entries); err != nil {
			return fmt.Errorf("%.200q: %w", header.Name, err)
		}
	}
}

// decompress has go-containerregistry tell the compression from the first bytes, which it does only for a layer.
func decompress(r io.Reader) (io.ReadCloser, error) {
	l, err := partial.CompressedToLayer(streamAsLayer{stream: r})
	if err != nil {
		return nil, err
	}
	return l.Uncompressed()
}

// streamAsLayer has the one method of a layer that decompress needs.
type streamAsLayer struct {
	partial.CompressedLayer
	stream io.Reader
}

func (s streamAsLayer) Compressed() (io.ReadCloser, error) { return io.NopCloser(s.stream), nil }

// budget counts bytes against the cache's bound.
type budget struct{ spent, limit int64 }

func (b *budget) spend(bytes int64) error {
	if bytes > b.limit-b.spent {
		return fmt.Errorf("the image is larger than the cache's bound of %s; %s raises that",
			resource.NewQuantity(b.limit, resource.BinarySI), sizeVariable)
	}
	b.spent += bytes
	return nil
}

// boundedReader fails when its context ends or its budget is spent.
type boundedReader struct {
	ctx    context.Context
	reader io.Reader
	budget *budget
}

func (b *boundedReader) Read(p []byte) (int, error) {
	if err := b.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := b.reader.Read(p)
	if err := b.budget.spend(int64(n)); err != nil {
		return 0, err
	}
	return n, err
}
