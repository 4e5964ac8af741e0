package imagecache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubedry/kubedry/internal/twin/registry"
)

const (
	// findTimeout is how long a registry and a credential helper get to say what a name stands for.
	findTimeout = 30 * time.Second
	// refreshTimeout takes its place if the cache has an image to fall back on.
	refreshTimeout = 5 * time.Second
)

// lookup is what a name stands for during the life of a Cache, so that every twin of a rehearsal runs the same image.
type lookup struct {
	// turn has a value while a Get works on the name, so that no work is done twice. It guards the other fields.
	turn chan struct{}
	// remote is set once the registry has answered.
	remote *registry.Remote
	// staleDigest is set instead if the registry was unavailable, and the cache had the tag.
	staleDigest string
}

func (c *Cache) lookupOf(name imageName) *lookup {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	key := name.String()
	if c.lookups[key] == nil {
		c.lookups[key] = &lookup{turn: make(chan struct{}, 1)}
	}
	return c.lookups[key]
}

// fromRegistry returns an image from the cache if that is current, or is all there is. Otherwise it pulls the image.
func (c *Cache) fromRegistry(ctx context.Context, name imageName, l *lookup, progress *meter) (*Image, error) {
	// A digest names the same image in every repository.
	key := cmp.Or(name.digest, l.staleDigest, name.String())
	if l.remote != nil {
		key = l.remote.Descriptor.Digest.String()
	}
	cached, err := c.store.recall(ctx, key)
	switch {
	case err != nil:
		return nil, err
	case cached != nil && (c.offline || name.digest != "" || l.staleDigest != ""):
		cached.Stale = l.staleDigest != ""
		return cached, nil
	case c.offline:
		return nil, errors.New("it is not in the cache, and kubedry is offline; " +
			"run once without --offline and KUBEDRY_OFFLINE, or name a file with --operator-image IMAGE=PATH")
	case cached != nil:
		return c.refresh(ctx, name, l, cached, progress)
	}
	l.staleDigest = ""
	if err := l.find(ctx, name, findTimeout); err != nil {
		return nil, fmt.Errorf("%w; to do without the registry, name a file with --operator-image IMAGE=PATH", err)
	}
	return c.pull(ctx, name, l.remote, progress)
}

// refresh returns the cached image of a tag, unless the registry says that the tag has moved or may not be pulled.
func (c *Cache) refresh(
	ctx context.Context, name imageName, l *lookup, cached *Image, progress *meter,
) (*Image, error) {
	err := l.find(ctx, name, refreshTimeout)
	if _, unavailable := errors.AsType[*registry.UnavailableError](err); unavailable && ctx.Err() == nil {
		l.staleDigest, cached.Stale = cached.Digest, true
		return cached, nil
	}
	if err == nil && cached.Digest == l.remote.Descriptor.Digest.String() {
		return cached, nil
	}
	cached.Release()
	if err != nil {
		return nil, fmt.Errorf("%w; with --offline, the image that was pulled before is used", err)
	}
	return c.pull(ctx, name, l.remote, progress)
}

// find asks the registry, unless that has answered before.
func (l *lookup) find(ctx context.Context, name imageName, timeout time.Duration) (err error) {
	if l.remote != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	l.remote, err = registry.Find(ctx, name.String())
	return err
}

// pull downloads an image's manifest and configuration, and its layers unless the cache has them under another name.
func (c *Cache) pull(ctx context.Context, name imageName, remote *registry.Remote, progress *meter) (*Image, error) {
	found, err := readImage(ctx, remote, remote.Descriptor)
	if err != nil {
		return nil, err
	}
	return c.keep(ctx, found, progress, found.digest.String(), name.String())
}
