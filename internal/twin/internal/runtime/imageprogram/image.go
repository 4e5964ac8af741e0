// Package imageprogram runs the programs that an image's profile describes, such as nginx, as processes of the
// simulated shell. It knows no image itself: all that a program does comes from its imageprofile.Program.
package imageprogram

import (
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/kubedry/kubedry/internal/kube/imageprofile"
	"github.com/kubedry/kubedry/internal/network"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/shell"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/vfs"
)

// Image is the image of one container. It implements shell.Image.
type Image struct {
	Profile *imageprofile.Profile
	// Tag is empty if the image is named by its digest.
	Tag string
	// Stack is the network namespace that the programs listen in.
	Stack *network.Stack
	// MountPaths has the paths of the container's volumes, which may hold programs that the image lacks.
	MountPaths []string
	// UnknownVariables has, as keys, the variables that are set to a value that the twin does not know.
	UnknownVariables map[string]string
	// StandInPage answers a request whose real answer depends on a setting that is not simulated.
	StandInPage http.Handler
	// UsesMemory is set if the programs use the memory that the profile gives. CountedMemory is the part of that, in
	// bytes, which the container counts anyway.
	UsesMemory    bool
	CountedMemory int64
	// CPU has what the programs spend on requests.
	CPU CPU
}

// PutFiles puts the image's files in a container's root directory.
func (i *Image) PutFiles(root *vfs.Node) {
	for name, content := range i.Profile.Files {
		mode := fs.FileMode(0o644)
		if strings.HasPrefix(content, "#!") {
			mode = 0o755
		}
		root.Put(name, vfs.NewFile(content, mode))
	}
}

// Program returns the simulation of a program that the profile describes, or nil.
func (i *Image) Program(program string) shell.Command {
	if !i.Profile.Describes(program) {
		return nil
	}
	return func(p *shell.Process) error {
		described := i.Profile.ProgramFor(p.Args)
		if described == nil {
			return p.Unsupported("this use of " + path.Base(program))
		}
		return newProcess(p, i, described).run()
	}
}

// Lacks reports whether the image has none of some programs, and no volume could supply one.
func (i *Image) Lacks(files []string) bool {
	return !slices.ContainsFunc(files, func(file string) bool { return !i.Profile.Lacks(file) || i.isInVolume(file) })
}

func (i *Image) isInVolume(file string) bool {
	return slices.ContainsFunc(i.MountPaths, func(mount string) bool {
		return strings.HasPrefix(file+"/", strings.TrimSuffix(path.Join("/", mount), "/")+"/")
	})
}
