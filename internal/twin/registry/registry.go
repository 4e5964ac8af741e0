// Package registry asks image registries whether an image exists, and whether it takes the user's own login to see it.
// A Client reads an image's index or configuration only if a question needs that, and never a layer. If a registry
// cannot be reached or refuses to answer, the image counts as unverified. Find is for those who pull a whole image.
package registry

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"time"

	imagename "github.com/google/go-containerregistry/pkg/name"
	ociv1 "github.com/google/go-containerregistry/pkg/v1"
	registrytransport "github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/kubedry/kubedry/internal/kube"
)

// timeout bounds all the requests for one query together.
const timeout = 5 * time.Second

// Client asks registries about images. It remembers its answers, so that every twin of one rehearsal gets the same.
// The zero value is ready for concurrent use.
type Client struct {
	answers memo[Query, Image]
	// manifests is by the image's full name, and the other two are by digest.
	manifests memo[string, manifest]
	indexes   memo[ociv1.Hash, *ociv1.IndexManifest]
	configs   memo[ociv1.Hash, *ociv1.ConfigFile]
	// unreachable has the hosts that did not answer, which are not asked again.
	unreachable sync.Map
	// transport, if set, takes the place of the network.
	transport http.RoundTripper
}

// memo remembers the result of one call for each key.
type memo[K comparable, V any] struct{ calls sync.Map }

func (m *memo[K, V]) get(key K, fetch func() (V, error)) (V, error) {
	call, _ := m.calls.LoadOrStore(key, sync.OnceValues(fetch))
	return call.(func() (V, error))()
}

// LookUp answers a query.
func (c *Client) LookUp(ctx context.Context, q Query) Image {
	image, _ := c.answers.get(q, func() (Image, error) { return c.ask(ctx, q), nil })
	return image
}

func (c *Client) ask(ctx context.Context, q Query) Image {
	ref, err := imagename.ParseReference(q.Image)
	if err != nil {
		return Image{Unverified: "its name is not valid"}
	}
	host := ref.Context().RegistryStr()
	if _, failedBefore := c.unreachable.Load(host); failedBefore {
		return Image{Unverified: unreachable}
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	image, err := untilDone(ctx, func() (Image, error) { return c.inspect(ctx, ref, q) })
	if err == nil {
		return image
	}
	if isUnreachable(err) {
		c.unreachable.Store(host, true)
	}
	image.Verified, image.Unverified = false, describe(err)
	return image
}

const unreachable = "its registry could not be reached"

// describe says why asking a registry failed. It leaves out the error's text, which may quote the output of a
// credential helper.
func describe(err error) string {
	if refusal, ok := errors.AsType[*registrytransport.Error](err); ok {
		return fmt.Sprintf("its registry answered %d %s", refusal.StatusCode, http.StatusText(refusal.StatusCode))
	}
	if isUnreachable(err) {
		return unreachable
	}
	return "asking its registry failed"
}

// untilDone calls ask, and stops waiting for it when ctx ends. That is needed where ask may run a credential helper,
// which is a program that ignores the context.
func untilDone[T any](ctx context.Context, ask func() (T, error)) (T, error) {
	type result struct {
		answer T
		err    error
	}
	done := make(chan result, 1)
	go func() {
		answer, err := ask()
		done <- result{answer, err}
	}()
	select {
	case r := <-done:
		return r.answer, r.err
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}

// inspect fetches as little as answers a query. With an error it returns what it had learnt by then.
func (c *Client) inspect(ctx context.Context, ref imagename.Reference, q Query) (Image, error) {
	found, err := c.manifests.get(ref.Name(), func() (manifest, error) { return c.findManifest(ctx, ref) })
	image := found.Image
	if found.descriptor == nil || q.Platform == "" {
		return image, err
	}
	wanted, err := ociv1.ParsePlatform(q.Platform)
	if err != nil {
		return image, err
	}
	digest := found.descriptor.Digest
	if found.descriptor.MediaType.IsIndex() {
		if !q.User && isSureOfPlatform(q) {
			return image, nil
		}
		index, err := c.index(ctx, found, ref.Context(), digest)
		if err != nil {
			return image, err
		}
		fits := func(m ociv1.Descriptor) bool { return m.Platform == nil || m.Platform.Satisfies(*wanted) }
		i := slices.IndexFunc(index.Manifests, fits)
		image.NoSuchPlatform = i < 0
		if image.NoSuchPlatform || !q.User && index.Manifests[i].Platform != nil {
			return image, nil
		}
		digest = index.Manifests[i].Digest
	}
	config, err := c.config(ctx, found, ref.Context(), digest)
	if err != nil {
		return image, err
	}
	image.User = cmp.Or(config.Config.User, "0")
	image.NoSuchPlatform = config.OS != "" && config.OS != wanted.OS
	image.WrongArchitecture = !RunsOn(config.Architecture, wanted.Architecture)
	return image, nil
}

var (
	officialImage = regexp.MustCompile(`^docker\.io/library/`)
	windowsTag    = regexp.MustCompile(`windowsservercore|nanoserver`)
)

// isSureOfPlatform reports whether an index can be taken to have the platform without being read, which would count
// against Docker Hub's quota. Docker's Official Images are built for linux/amd64, except for their Windows variants.
func isSureOfPlatform(q Query) bool {
	return q.Platform == "linux/amd64" &&
		officialImage.MatchString(kube.RepositoryOf(q.Image)) && !windowsTag.MatchString(q.Image)
}

func (c *Client) index(
	ctx context.Context, found manifest, repository imagename.Repository, digest ociv1.Hash,
) (*ociv1.IndexManifest, error) {
	return c.indexes.get(digest, func() (*ociv1.IndexManifest, error) {
		whole, err := found.puller.Get(ctx, repository.Digest(digest.String()))
		if err != nil {
			return nil, err
		}
		return ociv1.ParseIndexManifest(bytes.NewReader(whole.Manifest))
	})
}

func (c *Client) config(
	ctx context.Context, found manifest, repository imagename.Repository, digest ociv1.Hash,
) (*ociv1.ConfigFile, error) {
	return c.configs.get(digest, func() (*ociv1.ConfigFile, error) {
		whole, err := found.puller.Get(ctx, repository.Digest(digest.String()))
		if err != nil {
			return nil, err
		}
		image, err := whole.Image()
		if err != nil {
			return nil, err
		}
		return image.ConfigFile()
	})
}

// RunsOn reports whether an image of one architecture runs on a node of another. An image that names none is taken to.
func RunsOn(image, node string) bool {
	return image == "" || image == node || image == "386" && node == "amd64"
}
