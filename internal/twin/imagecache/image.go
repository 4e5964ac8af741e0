package imagecache

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/moby/sys/user"
)

// Image is an unpacked image.
type Image struct {
	// Digest is that of the index or the manifest that the image's name stood for. An image from a file that has
	// neither gets the digest of its configuration, which Docker calls its ID.
	Digest string
	// Root is the directory with the image's files. It is shared, and must be mounted read-only. Its symbolic links may
	// point anywhere, so a path in it must be resolved as if Root were /.
	Root string

	Entrypoint, Cmd, Env []string
	WorkingDir           string
	User                 string

	// Stale is set if the registry was unavailable, so that the tag has the image that it had when it was last pulled.
	Stale bool

	release func()
	once    sync.Once
}

// Release allows the image to be evicted. It may be called more than once.
func (i *Image) Release() {
	if i.release != nil {
		i.once.Do(i.release)
	}
}

// UserIDs returns the user and the group of the image's USER, as a container runtime finds them in the image's own
// /etc/passwd and /etc/group.
func (i *Image) UserIDs() (uid, gid int, err error) {
	passwd, passwdErr := i.readFile("/etc/passwd")
	group, groupErr := i.readFile("/etc/group")
	if err := errors.Join(passwdErr, groupErr); err != nil {
		return 0, 0, fmt.Errorf("the image's user %q: %w", i.User, err)
	}
	found, err := user.GetExecUser(i.User, nil, bytes.NewReader(passwd), bytes.NewReader(group))
	if err != nil {
		return 0, 0, fmt.Errorf("the image's user %q: %w", i.User, err)
	}
	return found.Uid, found.Gid, nil
}

// readFile reads the start of a file of the image. A file that is missing counts as empty.
func (i *Image) readFile(name string) ([]byte, error) {
	path, err := securejoin.SecureJoin(i.Root, name)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if securejoin.IsNotExist(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer closeQuietly(file)
	return io.ReadAll(io.LimitReader(file, maxDocumentBytes))
}

// closeQuietly closes what was only read or locked, where an error loses nothing.
func closeQuietly(c io.Closer) { _ = c.Close() }
