// Package registry asks image registries whether an image exists, with the user's own credentials. It reads manifests
// and configurations, and never a layer. If a registry cannot be reached or refuses to answer, the image counts as
// unverified, and never as missing.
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

// timeout bounds all the requests about one image together.
const timeout = 5 * time.Second

// Client asks registries about images. It remembers its answers, so that every twin of one rehearsal gets the same.
// The zero value is ready for concurrent use.
type Client struct {
	// answers has a func() Image for each Query.
	answers sync.Map
	// unreachable has the hosts that did not answer, which are not asked again.
	unreachable sync.Map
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
	if _, failedBefore := c.unreachable.Load(host); failedBefore {
		return Image{Unverified: unreachable}
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	image, err := inspectUntilDone(ctx, ref, q.Platform)
	if err == nil {
		return image
	}
	if refusal, ok := errors.AsType[*registrytransport.Error](err); ok {
		code := refusal.StatusCode
		return Image{Unverified: fmt.Sprintf("its registry answered %d %s", code, http.StatusText(code))}
	}
	if _, ok := errors.AsType[net.Error](err); ok {
		c.unreachable.Store(host, true)
		return Image{Unverified: unreachable}
	}
	// The error is left out, because it may quote the output of a credential helper.
	return Image{Unverified: "asking its registry failed"}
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

// inspect fetches an image's manifest and configuration for a platform.
func inspect(ctx context.Context, ref imagename.Reference, platform string) (Image, error) {
	wanted, err := ociv1.ParsePlatform(platform)
	if err != nil {
		return Image{}, err
	}
	found, err := remote.Get(ref,
		remote.WithContext(ctx),
		remote.WithPlatform(*wanted),
		remote.WithUserAgent("kubedry"),
		remote.WithAuthFromKeychain(authn.DefaultKeychain),
		remote.WithRetryBackoff(remote.Backoff{Steps: 1}))
	if isManifestNotFound(err) {
		return Image{Verified: true, Missing: true}, nil
	}
	if err != nil {
		return Image{}, err
	}
	if found.MediaType.IsIndex() {
		index, err := ociv1.ParseIndexManifest(bytes.NewReader(found.Manifest))
		if err != nil {
			return Image{}, err
		}
		fits := func(m ociv1.Descriptor) bool { return m.Platform == nil || m.Platform.Satisfies(*wanted) }
		if !slices.ContainsFunc(index.Manifests, fits) {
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
		Verified:          true,
		User:              cmp.Or(config.Config.User, "0"),
		NoSuchPlatform:    config.OS != "" && config.OS != wanted.OS,
		WrongArchitecture: !runsOn(config.Architecture, wanted.Architecture),
	}, nil
}

// isManifestNotFound reports whether a registry answered 404 for the manifest itself. A 404 for anything else, such as
// a token, says nothing about the image.
func isManifestNotFound(err error) bool {
	refusal, ok := errors.AsType[*registrytransport.Error](err)
	return ok && refusal.StatusCode == http.StatusNotFound &&
		refusal.Request != nil && strings.Contains(refusal.Request.URL.Path, "/manifests/")
}

// runsOn reports whether an image of one architecture runs on a node of another. An image that names none is taken to.
func runsOn(image, node string) bool {
	return image == "" || image == node || image == "386" && node == "amd64"
}
