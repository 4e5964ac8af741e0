package kubectl

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/kube"
)

// Invocation is a Line together with all the input that it names, so that it
// can run in another process, and more than once.
type Invocation struct {
	// Line has the content of each input file in the flag that named the file.
	Line
	// Display is the line as typed, with the values of Secrets masked.
	Display string
	// Stdin is the standard input of a command that reads variables from it.
	Stdin []byte
	// Manifests has the files of -f and -k as they were read. They are not sent to the twin's process.
	Manifests []manifest.File `json:"-"`
	// DefaultNamespace is the namespace of objects that name none. If it is empty, that is "default".
	DefaultNamespace string
	// Namespaces has the namespace of each object in the manifests.
	Namespaces []string
	// As is the user that the command impersonates, if any.
	As               rest.ImpersonationConfig
	WarningsAsErrors bool
}

// fileFlags has the flags, besides -f and -k, whose value is a path or KEY=path.
var fileFlags = []string{"patch-file", "from-file", "from-env-file", "cert", "key"}

// Load reads the line's input. It fails on input that kubectl could not parse.
func (l Line) Load(ctx context.Context, stdin io.Reader) (Invocation, error) {
	return l.LoadFrom(ctx, &manifest.Reader{Stdin: stdin})
}

// LoadFrom is Load with a reader of the caller's.
func (l Line) LoadFrom(ctx context.Context, reader *manifest.Reader) (Invocation, error) {
	files, err := l.manifests(ctx, reader)
	if err != nil {
		return Invocation{}, err
	}
	inv, err := withManifests(l, files)
	if err != nil {
		return Invocation{}, err
	}
	inv.Manifests = files
	inv.Display = l.Display(l.namesSecrets() || slices.ContainsFunc(files, holdsSecret))
	for _, file := range files {
		for _, object := range file.Objects {
			inv.Namespaces = append(inv.Namespaces, object.GetNamespace())
		}
	}
	for i, f := range inv.Flags {
		if !slices.Contains(fileFlags, f.Name) {
			continue
		}
		inv.Flags[i], err = readFileOf(ctx, reader, f)
		if err != nil {
			return Invocation{}, fmt.Errorf("--%s: %w", f.Name, err)
		}
	}
	if err := checkPatches(inv.Flags); err != nil {
		return Invocation{}, err
	}
	if l.readsVariablesFromStdin() {
		inv.Stdin, err = reader.Bytes(ctx, "-")
	}
	return inv, err
}

// readsVariablesFromStdin reports whether the line is like `set env deploy/web -`, or has --env=-.
func (l Line) readsVariablesFromStdin() bool {
	return (l.verb() == "set" && slices.Contains(l.Args, "-")) || l.value("env") == "-"
}

// checkPatches refuses a patch whose YAML aliases would expand beyond the limit. kubectl reads any patch as YAML.
func checkPatches(flags []Flag) error {
	for _, f := range flags {
		var patch []byte
		if f.Name == "patch" {
			patch = []byte(f.Value)
		} else if f.Name == "patch-file" && f.File != nil {
			patch = f.File.Data
		}
		if err := manifest.CheckAliases(patch); err != nil {
			return fmt.Errorf("--%s: %w", f.Name, err)
		}
	}
	return nil
}

// manifests reads the files of -f, or builds the kustomization of -k.
func (l Line) manifests(ctx context.Context, reader *manifest.Reader) ([]manifest.File, error) {
	var files []manifest.File
	for _, f := range l.Flags {
		if f.Name != "filename" {
			continue
		}
		for location := range strings.SplitSeq(f.Value, ",") {
			more, err := reader.Read(ctx, location, l.isSet("recursive"))
			if err != nil {
				return nil, err
			}
			files = append(files, more...)
		}
	}
	if dir := l.value("kustomize"); dir != "" {
		if len(files) > 0 || l.isSet("recursive") {
			return nil, errors.New("-k cannot be used with -f or -R")
		}
		file, err := reader.Kustomize(ctx, dir)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	hasObjects := slices.ContainsFunc(files, func(f manifest.File) bool { return len(f.Objects) > 0 })
	if len(files) > 0 && !hasObjects {
		return nil, fmt.Errorf("no objects in %s", files[0].Name)
	}
	return files, nil
}

// withManifests returns an invocation in which one --filename for each file replaces the -f and -k of the line.
func withManifests(l Line, files []manifest.File) (Invocation, error) {
	l.Flags = kube.Filter(l.Flags, func(f Flag) bool { return f.Name != "filename" && f.Name != "kustomize" })
	for _, file := range files {
		data, err := file.Encode()
		if err != nil {
			return Invocation{}, err
		}
		l.Flags = append(l.Flags, Flag{Name: "filename", File: &File{Name: file.Name, Data: data}})
	}
	return Invocation{Line: l}, nil
}

func holdsSecret(file manifest.File) bool {
	return slices.ContainsFunc(file.Objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == "Secret" })
}

// readFileOf returns a flag with the content of the file that it names.
// The file may be a pipe, which the twin's process could not open.
func readFileOf(ctx context.Context, reader *manifest.Reader, f Flag) (Flag, error) {
	prefix, path := "", f.Value
	if key, rest, ok := strings.Cut(f.Value, "="); ok && f.Name == "from-file" {
		prefix, path = key+"=", rest
	}
	if info, err := os.Stat(path); err != nil || info.IsDir() {
		// This is left to kubectl, which reads directories, splits lists at commas and has the better message.
		return f, nil
	}
	data, err := reader.Bytes(ctx, path)
	return Flag{Name: f.Name, Value: prefix, File: &File{Name: path, Data: data}}, err
}

// arguments writes the invocation's files below dir, and returns kubectl's arguments.
// It also returns a replacer that turns the paths of those copies, in a message, into the names that the user gave.
func (inv Invocation) arguments(dir string) ([]string, *strings.Replacer, error) {
	args := slices.Clone(inv.Path)
	var names []string
	for _, f := range inv.Flags {
		if f.File != nil {
			path, err := f.writeFile(dir)
			if err != nil {
				return nil, nil, err
			}
			f.Value += path
			names = append(names, path, f.File.Name)
		}
		args = append(args, "--"+f.Name+"="+f.Value)
	}
	return append(args, inv.Args...), strings.NewReplacer(names...), nil
}

// writeFile writes the flag's file into a new directory below dir, and returns its path.
func (f Flag) writeFile(dir string) (string, error) {
	dir, err := os.MkdirTemp(dir, "input")
	if err != nil {
		return "", err
	}
	name := "manifest"
	if f.Name != "filename" {
		name = filepath.Base(f.File.Name) // --from-file takes the file's name as the key
	}
	path := filepath.Join(dir, name)
	return path, os.WriteFile(path, f.File.Data, 0o600)
}
