// Package manifest reads Kubernetes objects from wherever kubectl's -f and -k
// can, with kubectl's own decoder, once and within a size limit.
package manifest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/resource"
)

// MaxInputSize is how many bytes one Reader accepts in all.
const MaxInputSize = 128 << 20

// Stdin is the name of a File that came from standard input.
const Stdin = "STDIN"

const fetchTimeout = 30 * time.Second

// File is the objects of one input, with lists flattened.
type File struct {
	Name    string
	Objects []*unstructured.Unstructured
	// text is the content of the file, if the input is a file on disk.
	text []byte
}

// Reader reads inputs until MaxInputSize is used up.
type Reader struct {
	// Stdin may be nil, which makes "-" an error.
	Stdin io.Reader
	// Inputs, unless it is nil, keeps all that is read, by its name. What it already has is not read again.
	Inputs  map[string][]byte
	used    int64
	aliases aliasCounter
}

// Read reads a file, a glob, a directory, a URL, or standard input for "-".
func (r *Reader) Read(ctx context.Context, location string, recursive bool) ([]File, error) {
	names := []string{location}
	onDisk := location != "-" && !IsURL(location)
	if onDisk {
		var err error
		names, err = r.expand(location, recursive)
		if err != nil {
			return nil, err
		}
	}
	files, failures := make([]File, len(names)), make([]error, len(names))
	var decoders errgroup.Group // decoding is most of the work
	decoders.SetLimit(runtime.GOMAXPROCS(0))
	for i, name := range names {
		data, err := r.Bytes(ctx, name)
		if name == "-" {
			name = Stdin
		}
		if failures[i] = cmp.Or(err, r.checkAliases(name, data)); failures[i] != nil {
			break
		}
		decoders.Go(func() error {
			files[i], failures[i] = decode(name, NewTextReader(data))
			if onDisk {
				files[i].text = data
			}
			return nil
		})
	}
	_ = decoders.Wait() // the error to report is that of the first file, and not the earliest
	if err := cmp.Or(failures...); err != nil {
		return nil, err
	}
	return files, nil
}

// IsURL reports whether location is to be fetched, and not opened.
func IsURL(location string) bool {
	return strings.HasPrefix(location, "http://") || strings.HasPrefix(location, "https://")
}

// expand lists the files that kubectl would read, and refuses at once if they are too big.
func (r *Reader) expand(pattern string, recursive bool) ([]string, error) {
	paths := []string{pattern}
	if _, err := os.Stat(pattern); errors.Is(err, fs.ErrNotExist) {
		paths, _ = filepath.Glob(pattern) // a malformed pattern matches nothing
		if len(paths) == 0 {
			return nil, fmt.Errorf("the path %q does not exist", pattern)
		}
	}
	var names []string
	size := r.used
	for _, path := range paths {
		visitors, err := resource.ExpandPathsToFileVisitors(nil, path, recursive, resource.FileExtensions, nil)
		if err != nil {
			return nil, err
		}
		for _, visitor := range visitors {
			name := visitor.(*resource.FileVisitor).Path
			if info, err := os.Stat(name); err == nil {
				size += info.Size()
			}
			if size > MaxInputSize {
				return nil, tooBig(name)
			}
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("%s has no file that ends in %s", pattern, strings.Join(resource.FileExtensions, ", "))
	}
	return names, nil
}

func tooBig(name string) error {
	return fmt.Errorf("%s takes the input past its size limit of %d MiB", name, MaxInputSize>>20)
}

// Bytes reads one file, URL, or standard input for "-", whatever is in it.
func (r *Reader) Bytes(ctx context.Context, name string) ([]byte, error) {
	if data, isKept := r.Inputs[name]; isKept {
		return data, nil
	}
	data, err := r.readBytes(ctx, name)
	if err == nil && r.Inputs != nil {
		r.Inputs[name] = data
	}
	return data, err
}

func (r *Reader) readBytes(ctx context.Context, name string) ([]byte, error) {
	source, err := r.open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer source.Close() //nolint:errcheck // read only
	if name == "-" {
		name = Stdin
	}
	data, err := io.ReadAll(io.LimitReader(source, MaxInputSize-r.used+1))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	r.used += int64(len(data))
	if r.used > MaxInputSize {
		return nil, tooBig(name)
	}
	return data, nil
}

func (r *Reader) open(ctx context.Context, name string) (io.ReadCloser, error) {
	switch {
	case name == "-" && r.Stdin == nil:
		return nil, errors.New("standard input is kept for the command; name a file")
	case name == "-":
		return io.NopCloser(r.Stdin), nil
	case !IsURL(name):
		if err := CheckNotOutput(ctx, name); err != nil {
			return nil, err
		}
		return os.Open(name)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, name, nil)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Client{Timeout: fetchTimeout}).Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, fmt.Errorf("reading %s: the server said %s", name, response.Status)
	}
	return response.Body, nil
}

// Decode reads YAML or JSON documents.
func Decode(name string, data []byte) (File, error) { return new(Reader).decode(name, data) }

func (r *Reader) decode(name string, data []byte) (File, error) {
	if err := r.checkAliases(name, data); err != nil {
		return File{}, err
	}
	return decode(name, NewTextReader(data))
}

func (r *Reader) checkAliases(name string, data []byte) error {
	if err := r.aliases.check(data); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// NewTextReader returns a reader of data as UTF-8. If data starts with a byte order mark, it is converted as that says.
func NewTextReader(data []byte) io.Reader {
	return transform.NewReader(bytes.NewReader(data), unicode.BOMOverride(unicode.UTF8.NewDecoder()))
}

// quotedInput matches where the errors of decoders repeat their input, which may be a Secret. Its groups are kept.
var quotedInput = regexp.MustCompile("(?s)" + strings.Join([]string{
	"( is missing) in '.*",
	"(unknown anchor) '.*'",
	"(cannot (?:decode|unmarshal) !!\\w+) `.*`",
	"(invalid map key):.*",
	"(unsupported map key of type).*",
	"(invalid Yaml document separator):.*",
}, "|"))

// WithoutQuotedInput returns the error of a decoder without what it repeats of its input.
func WithoutQuotedInput(err error) error {
	return errors.New(quotedInput.ReplaceAllString(err.Error(), "$1$2$3$4$5$6"))
}

func decode(name string, text io.Reader) (File, error) {
	file := File{Name: name}
	result := resource.NewLocalBuilder().Unstructured().Stream(text, name).Flatten().Do()
	err := result.Visit(func(info *resource.Info, err error) error {
		if err != nil {
			return err
		}
		object, ok := info.Object.(*unstructured.Unstructured)
		if !ok || object.GetAPIVersion() == "" {
			kind := info.Object.GetObjectKind().GroupVersionKind().Kind
			return fmt.Errorf("%s %q has no apiVersion", kind, info.Name)
		}
		file.Objects = append(file.Objects, object)
		return nil
	})
	if err != nil {
		return File{}, file.locateError(err)
	}
	return file, nil
}

// locateError adds to an error the name of the file and the last object that was read from it.
// It removes any input that the error quotes.
func (f File) locateError(err error) error {
	message := WithoutQuotedInput(err).Error()
	if !strings.Contains(message, f.Name) {
		message = f.Name + ": " + message
	}
	if n := len(f.Objects); n > 0 {
		message += fmt.Sprintf(" (in the document after %s %q)", f.Objects[n-1].GetKind(), f.Objects[n-1].GetName())
	}
	return errors.New(message)
}

// Encode returns the objects as a stream of JSON, which kubectl reads as it would the original.
func (f File) Encode() ([]byte, error) {
	var out bytes.Buffer
	for _, object := range f.Objects {
		if err := unstructured.UnstructuredJSONScheme.Encode(object, &out); err != nil {
			return nil, fmt.Errorf("%s: %w", f.Name, err)
		}
	}
	return out.Bytes(), nil
}
