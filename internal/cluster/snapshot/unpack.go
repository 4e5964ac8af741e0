package snapshot

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
)

// A file may unpack to maxRatio times its size, but always to minUnpackedLimit and never to more than maxUnpacked.
// That keeps a small file from taking much memory. docs/limits.md compares the limits with real clusters.
const (
	minUnpackedLimit = 256 << 20
	maxRatio         = 200
	maxUnpacked      = 4 << 30
)

const (
	// An unpacker works ahead of its reader by at most chunkCount chunks of chunkSize bytes.
	chunkSize  = 256 << 10
	chunkCount = 16
	// sampleSize is how much of a file is unpacked before its whole size is estimated.
	sampleSize = 16 << 20
)

// unpacker is a reader of a file's unpacked text. It unpacks on another core, ahead of its reader.
type unpacker struct {
	// Chunks go from empty to filled and back. filled is closed at the end of the text, or after err is set.
	empty, filled chan []byte
	err           error
	// chunk is being read, and unread is the rest of it.
	chunk, unread []byte
}

// unpack starts to unpack a file. The caller must call finish.
func unpack(packed []byte) *unpacker {
	u := &unpacker{empty: make(chan []byte, chunkCount), filled: make(chan []byte, chunkCount)}
	for range chunkCount {
		u.empty <- nil
	}
	go func() {
		defer close(u.filled)
		u.err = u.fillChunks(packed)
	}()
	return u
}

// fillChunks unpacks a whole file. As soon as the part so far suggests that the file is past its limit, the whole is
// measured before any more is handed on.
func (u *unpacker) fillChunks(packed []byte) error {
	input := bytes.NewReader(packed)
	text, err := gzip.NewReader(input)
	if err != nil {
		return unpackError(err)
	}
	var size int64
	isMeasured := false
	for chunk := range u.empty {
		buffer := bytes.NewBuffer(chunk[:0])
		buffer.Grow(chunkSize + bytes.MinRead)
		count, err := buffer.ReadFrom(io.LimitReader(text, chunkSize))
		if err != nil || count == 0 {
			return unpackError(err)
		}
		size += count
		estimate := size * int64(len(packed)) / int64(len(packed)-input.Len())
		if !isMeasured && size >= sampleSize && estimate > unpackedLimit(packed) {
			if err := checkUnpackedSize(packed); err != nil {
				return err
			}
			isMeasured = true
		}
		u.filled <- buffer.Bytes()
	}
	return nil
}

// Read implements io.Reader. If the file cannot be unpacked the text ends early, and finish says why.
func (u *unpacker) Read(into []byte) (int, error) {
	if len(u.unread) == 0 && !u.nextChunk() {
		return 0, io.EOF
	}
	count := copy(into, u.unread)
	u.unread = u.unread[count:]
	return count, nil
}

// nextChunk gives the current chunk back and waits for the next. It reports whether there is one.
func (u *unpacker) nextChunk() (found bool) {
	if u.chunk != nil {
		u.empty <- u.chunk
	}
	u.chunk, found = <-u.filled
	u.unread = u.chunk
	return found
}

// finish discards the rest of the text. It returns an error if the file is truncated, damaged or too large.
func (u *unpacker) finish() error {
	_, _ = io.Copy(io.Discard, u) // the checksum is at the end
	return u.err
}

func unpackedLimit(packed []byte) int64 {
	return min(max(minUnpackedLimit, maxRatio*int64(len(packed))), maxUnpacked)
}

// checkUnpackedSize unpacks a file only to count its bytes.
func checkUnpackedSize(packed []byte) error {
	limit := unpackedLimit(packed)
	var size int64
	text, err := gzip.NewReader(bytes.NewReader(packed))
	if err == nil {
		size, err = io.Copy(io.Discard, io.LimitReader(text, limit+1))
	}
	switch {
	case err != nil:
		return unpackError(err)
	case size > maxUnpacked:
		return fmt.Errorf("the snapshot unpacks to more than the limit of %d GiB", maxUnpacked>>30)
	case size > limit:
		return fmt.Errorf("the snapshot unpacks to more than %d MiB, the limit for a file of its size: "+
			"no cluster packs to less than 1/%d", limit>>20, maxRatio)
	}
	return nil
}

// unpackError says what an error of gzip means for a snapshot. It returns nil for nil.
func unpackError(err error) error {
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the snapshot is truncated; copy it again or take a new one")
	case err != nil:
		return damaged(err)
	}
	return nil
}
