package busybox

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
)

// tarProgram implements as much of tar as kubectl cp needs, and uncompressed archives in files.
func tarProgram(c *Call) error {
	if len(c.Operands) > 0 && !strings.HasPrefix(c.Operands[0], "-") {
		c.Operands = append([]string{"-" + c.Operands[0]}, c.Operands[1:]...)
	}
	if err := c.parse("c x m v no-same-permissions no-same-owner f= C="); err != nil {
		return err
	}
	name := c.Files.Abs(cmp.Or(c.Value("f"), "-"))
	piped := path.Base(name) == "-"
	c.Files.Dir = c.Files.Abs(cmp.Or(c.Value("C"), "."))
	in, out := c.Stdin, c.Stdout
	var err error
	switch {
	case c.Has("c") == c.Has("x"):
		return c.UnsupportedUsage()
	case !piped && c.Has("c"):
		out, err = c.Create(name, false)
	case !piped:
		in, err = c.Open(name)
	}
	switch {
	case err != nil:
		return err
	case c.Has("x"):
		return c.unpack(tar.NewReader(in))
	}
	packed := tar.NewWriter(out)
	err = c.eachOperand(func(root string) error { return c.pack(packed, root) })
	return errors.Join(err, packed.Close())
}

func (c *Call) pack(packed *tar.Writer, root string) error {
	return c.Files.Walk(root, func(name string, info fs.FileInfo) error {
		header, err := tar.FileInfoHeader(info, "")
		if err != nil {
			return err
		}
		header.Name = strings.TrimPrefix(name, "/")
		if err := packed.WriteHeader(header); err != nil || info.IsDir() {
			return err
		}
		file, err := c.Open(name)
		if err == nil {
			_, err = io.CopyN(packed, file, info.Size())
		}
		return err
	})
}

func (c *Call) unpack(packed *tar.Reader) error {
	for {
		header, err := packed.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		name := strings.TrimPrefix(header.Name, "/")
		if err := c.unpackEntry(name, header, packed); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
}

func (c *Call) unpackEntry(name string, header *tar.Header, content io.Reader) error {
	if header.Typeflag == tar.TypeDir {
		return c.Files.MkdirAll(name)
	}
	if err := c.Files.MkdirAll(path.Dir(name)); err != nil {
		return err
	}
	return c.save(name, content, header.FileInfo().Mode())
}
