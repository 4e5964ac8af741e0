package imagecache

import (
	"context"
	"os"
	"path/filepath"
	"syscall"

	ociv1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/opencontainers/go-digest"

	"github.com/kubedry/kubedry/internal/statedir"
)

// alias is the image that a key stood for. A key is a name with a tag, a digest, or the state of an archive.
type alias struct {
	ID     ociv1.Hash `json:"id"`
	Digest string     `json:"digest"`
}

func (s store) aliasDir() string { return filepath.Join(s.dir, "aliases") }

// aliasFile depends on the platform too, since machines of different kinds may share a home directory.
func (s store) aliasFile(key string) string {
	return filepath.Join(s.aliasDir(), digest.SHA256.FromString(platform+" "+key).Encoded()+".json")
}

// recall returns the image that was remembered under a key, or nil if the store does not have it.
func (s store) recall(ctx context.Context, key string) (*Image, error) {
	a, err := statedir.ReadJSON[alias](s.aliasFile(key))
	if err != nil {
		return nil, nil // One that is damaged is as good as missing, and will be written again.
	}
	image, err := s.open(ctx, a.ID)
	if image != nil {
		image.Digest = a.Digest
	}
	return image, err
}

// remember notes what some keys stand for. The caller must be using that image.
func (s store) remember(a alias, keys ...string) error {
	lock, err := statedir.Lock(s.aliasDir(), syscall.LOCK_SH)
	if err != nil {
		return err
	}
	defer closeQuietly(lock)
	for _, key := range keys {
		if err := statedir.WriteJSON(s.aliasFile(key), a); err != nil {
			return err
		}
	}
	return nil
}

// forgetEvicted removes the aliases of images that are gone, unless an alias is being written.
func (s store) forgetEvicted() {
	lock, err := tryLock(s.aliasDir(), syscall.LOCK_EX)
	if err != nil {
		return
	}
	defer closeQuietly(lock)
	entries, _ := os.ReadDir(s.aliasDir())
	for _, entry := range entries {
		file := filepath.Join(s.aliasDir(), entry.Name())
		a, err := statedir.ReadJSON[alias](file)
		if err == nil {
			_, err = os.Stat(s.imageDir(a.ID))
		}
		if err != nil {
			_ = os.Remove(file)
		}
	}
}
