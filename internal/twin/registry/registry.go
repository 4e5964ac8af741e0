// Package registry asks image registries about images, with the user's own
// credentials. One that is unreachable or refuses is a doubt, never a "no".
package registry

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	imagename "github.com/google/go-containerregistry/pkg/name"
	ociv1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	registrytransport "github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// timeout is for all the requests about one image.
const timeout = 5 * time.Second

// Client remembers its answers, so that every twin of one rehearsal gets the same. The zero value is ready.
type Client struct {
	answers sync.Map // for each Query, a func() Image
	silent  sync.Map // the hosts that did not answer
}

// LookUp says whether an image exists for a platform, and which user it runs as.
func (c *Client) LookUp(ctx context.Context, q Query) Image {
	answer, _ := c.answers.LoadOrStore(q, sync.OnceValue(func() Image { return c.ask(ctx, q) }))
	return answer.(func() Image)()
}

func (c *Client) ask(ctx context.Context, q Query) Image {
	const unreachable = "its registry could not be reached"
	ref, err := imagename.ParseReference(q.Image)
	if err != nil {
		return Image{Unverified: "its name is not valid"}
	}
	host := ref.Context().RegistryStr()
	if _, silent := c.silent.Load(host); silent {
		return Image{Unverified: unreachable}
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	image, err := inspectUntilDone(ctx, ref, q.Platform)
	if err == nil {
		return image
	}
	if refusal, ok := errors.AsType[*registrytransport.Error](err); ok {
		return Image{Unverified: fmt.Sprintf("its registry answered %d %s", refusal.StatusCode, http.StatusText(refusal.StatusCode))}
	}
	if _, ok := errors.AsType[net.Error](err); ok {
		c.silent.Store(host, true)
		return Image{Unverified: unreachable}
	}
	return Image{Unverified: "asking its registry failed"} // the error may quote a credential helper
}

// inspectUntilDone calls inspect, and stops waiting for it when ctx ends. That is needed because inspect may run a
// credential helper, which is a program that ignores the context.
func inspectUntilDone(ctx context.Context, ref imagename.Reference, platform string) (Image, error) {
	type result struct {
		image Image
		err   error
	}
	done := make(chan result, 1)
	go func() {
		image, err := inspect(ctx, ref, platform)
		done <- result{image, err}
	}()
	select {
	case r := <-done:
		return r.image, r.err
	case <-ctx.Done():
		return Image{}, ctx.Err()
	}
}

func inspect(ctx context.Context, ref imagename.Reference, platform string) (Image, error) {
	wanted, err := ociv1.ParsePlatform(platform)
	if err != nil {
		return Image{}, err
	}
	found, err := remote.Get(ref, remote.WithContext(ctx), remote.WithPlatform(*wanted), remote.WithUserAgent("kubedry"),
		remote.WithAuthFromKeychain(authn.DefaultKeychain), remote.WithRetryBackoff(remote.Backoff{Steps: 1}))
	if refusal, ok := errors.AsType[*registrytransport.Error](err); ok && refusal.StatusCode == http.StatusNotFound &&
		refusal.Request != nil && strings.Contains(refusal.Request.URL.Path, "/manifests/") {
		return Image{Verified: true, Missing: true}, nil
	} else if err != nil {
		return Image{}, err
	}
	if found.MediaType.IsIndex() {
		index, err := ociv1.ParseIndexManifest(bytes.NewReader(found.Manifest))
		if err != nil {
			return Image{}, err
		}
		if !slices.ContainsFunc(index.Manifests, func(m ociv1.Descriptor) bool { return m.Platform == nil || m.Platform.Satisfies(*wanted) }) {
			return Image{Verified: true, NoSuchPlatform: true}, nil
		}
	}
	image, err := found.Image()
	if err != nil {
		return Image{}, err
	}
	config, err := image.ConfigFile()
	if err != nil {
		return Image{}, err
	}
	return Image{
		Verified: true, User: cmp.Or(config.Config.User, "0"),
		NoSuchPlatform:    cmp.Or(config.OS, wanted.OS) != wanted.OS,
		WrongArchitecture: cmp.Or(config.Architecture, wanted.Architecture) != wanted.Architecture && (config.Architecture != "386" || wanted.Architecture != "amd64"),
	}, nil
}
