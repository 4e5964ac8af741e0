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
)

// Invocation is a Line together with all the input that it names, so that it
// can run in another process, and more than once.
type Invocation struct {
	// Line has each file that was read in place of the flag that named it.
	Line
	// Display is the line as typed, with the values of Secrets masked.
	Display string
	Stdin   []byte
	// Manifests has its files as they were read. They stay in this process.
	Manifests []manifest.File `json:"-"`
	// DefaultNamespace is for what names none, if that is not "default".
	DefaultNamespace string
	// Namespaces has those that the input names.
	Namespaces []string
	// As is who the command runs as, if not the administrator.
	As               rest.ImpersonationConfig
	WarningsAsErrors bool
}

// fileFlags has the flags, besides -f and -k, whose value is a path or KEY=path.
var fileFlags = []string{"patch-file", "from-file", "from-env-file", "cert", "key"}

// Load reads the line's input. It fails on what kubectl could not parse.
func (l Line) Load(ctx context.Context, stdin io.Reader) (Invocation, error) {
	reader := &manifest.Reader{Stdin: stdin}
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
		if slices.Contains(fileFlags, f.Name) {
			if inv.Flags[i], err = readAhead(ctx, reader, f); err != nil {
				return Invocation{}, fmt.Errorf("--%s: %w", f.Name, err)
			}
		}
	}
	if err := checkPatches(inv.Flags); err != nil {
		return Invocation{}, err
	}
	if slices.Contains(l.Args, "-") && l.verb() == "set" || l.value("env") == "-" {
		inv.Stdin, err = reader.Bytes(ctx, "-")
	}
	return inv, err
}

// checkPatches refuses a patch, which kubectl takes as YAML, whose aliases are past the limit.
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

// Apply returns the invocation of kubectl apply on files.
func Apply(files []manifest.File) (Invocation, error) {
	return withManifests(Line{Path: []string{"apply"}}, files)
}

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
	if len(files) > 0 && !slices.ContainsFunc(files, func(f manifest.File) bool { return len(f.Objects) > 0 }) {
		return nil, fmt.Errorf("no objects in %s", files[0].Name)
	}
	return files, nil
}

func withManifests(l Line, files []manifest.File) (Invocation, error) {
	l.Flags = slices.DeleteFunc(slices.Clone(l.Flags), func(f Flag) bool { return f.Name == "filename" || f.Name == "kustomize" })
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

// readAhead reads the file of a flag. It may be a pipe, which only this process has.
func readAhead(ctx context.Context, reader *manifest.Reader, f Flag) (Flag, error) {
	prefix, path := "", f.Value
	if key, rest, ok := strings.Cut(f.Value, "="); ok && f.Name == "from-file" {
		prefix, path = key+"=", rest
	}
	if info, err := os.Stat(path); err != nil || info.IsDir() {
		return f, nil // kubectl has the better message, and splits lists at commas
	}
	data, err := reader.Bytes(ctx, path)
	return Flag{Name: f.Name, Value: prefix, File: &File{Name: path, Data: data}}, err
}

// arguments writes the invocation's files below dir, and returns kubectl's
// arguments and a replacer that gives the files their own names back.
func (inv Invocation) arguments(dir string) ([]string, *strings.Replacer, error) {
	args, names := slices.Clone(inv.Path), []string{}
	for _, f := range inv.Flags {
		if f.File != nil {
			folder, err := os.MkdirTemp(dir, "input")
			if err != nil {
				return nil, nil, err
			}
			base := "manifest"
			if f.Name != "filename" {
				base = filepath.Base(f.File.Name) // --from-file makes a key of it
			}
			path := filepath.Join(folder, base)
			if err := os.WriteFile(path, f.File.Data, 0o600); err != nil {
				return nil, nil, err
			}
			f.Value += path
			names = append(names, path, f.File.Name)
		}
		args = append(args, "--"+f.Name+"="+f.Value)
	}
	return append(args, inv.Args...), strings.NewReplacer(names...), nil
}
