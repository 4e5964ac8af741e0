package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	imagename "github.com/google/go-containerregistry/pkg/name"
	ociv1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	registrytransport "github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// stallTimeout is how long a registry may send nothing before a download is given up.
const stallTimeout = time.Minute

// Remote is an image that was found in its registry. Its errors, like those of Find, show no credential.
type Remote struct {
	// Descriptor is that of the manifest or the index that the image's name stands for.
	Descriptor ociv1.Descriptor
	repository imagename.Repository
	puller     *remote.Puller
}

// UnavailableError says that a registry could not be reached, or was too busy or too broken to answer.
type UnavailableError struct{ reason string }

func (e *UnavailableError) Error() string { return e.reason }

// Find asks an image's registry what its name stands for, with the user's login if there is one. That takes only HEAD
// requests.
func Find(ctx context.Context, image string) (*Remote, error) {
	ref, err := imagename.ParseReference(image)
	if err != nil {
		return nil, errors.New("its name is not valid")
	}
	found, err := untilDone(ctx, func() (manifest, error) { return new(Client).findManifest(ctx, ref) })
	switch {
	case err != nil && found.NeedsLogin && !isUnavailable(err):
		return nil, fmt.Errorf("%s; check the name, and your login for %s (docker login)",
			describe(err), ref.Context().RegistryStr())
	case err != nil:
		return nil, withoutCredentials(err)
	case found.Missing:
		return nil, errors.New("its registry has no such image")
	}
	return &Remote{Descriptor: *found.descriptor, repository: ref.Context(), puller: found.puller}, nil
}

// OpenManifest downloads a manifest or an index, and checks it against its digest.
func (r *Remote) OpenManifest(ctx context.Context, digest ociv1.Hash) (io.ReadCloser, error) {
	ctx, cancel := context.WithTimeout(ctx, stallTimeout)
	defer cancel()
	whole, err := r.puller.Get(ctx, r.repository.Digest(digest.String()))
	if err != nil {
		return nil, withoutCredentials(err)
	}
	return io.NopCloser(bytes.NewReader(whole.Manifest)), nil
}

// OpenBlob starts to download a configuration or a layer. The last read fails if that does not match its digest.
// The addresses that a manifest may give for a layer are never asked.
func (r *Remote) OpenBlob(ctx context.Context, digest ociv1.Hash) (io.ReadCloser, error) {
	ctx, cancel := context.WithCancel(ctx)
	d := &download{cancel: cancel, stall: time.AfterFunc(stallTimeout, cancel)}
	defer d.stall.Stop()
	blob, err := r.puller.Layer(ctx, r.repository.Digest(digest.String()))
	if err == nil {
		d.body, err = blob.Compressed()
	}
	if err != nil {
		cancel()
		return nil, withoutCredentials(err)
	}
	return d, nil
}

// download is the body of a blob. A read that stalls cancels its request.
type download struct {
	body   io.ReadCloser
	cancel context.CancelFunc
	stall  *time.Timer
}

func (d *download) Read(p []byte) (int, error) {
	d.stall.Reset(stallTimeout)
	defer d.stall.Stop()
	n, err := d.body.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		return n, errors.New("the download broke off, or does not match its digest")
	}
	return n, err
}

func (d *download) Close() error {
	defer d.cancel()
	return d.body.Close()
}

func withoutCredentials(err error) error {
	if isUnavailable(err) {
		return &UnavailableError{reason: describe(err)}
	}
	return errors.New(describe(err))
}

func isUnavailable(err error) bool {
	if refusal, ok := errors.AsType[*registrytransport.Error](err); ok {
		return refusal.StatusCode == http.StatusTooManyRequests || refusal.StatusCode >= http.StatusInternalServerError
	}
	return isUnreachable(err)
}
