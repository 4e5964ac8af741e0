package fault

import (
	"context"
	"encoding/base64"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/kubedry/kubedry/internal/textfmt"
)

// Files is all that matched some patterns on a node.
type NodeFiles struct {
	Node      string   `json:"node"`
	Directory string   `json:"directory,omitempty"`
	Patterns  []string `json:"patterns"`
	Saved     []File   `json:"saved"`
	// Then is run once they are back.
	Then string `json:"then,omitempty"`
}

// File is one of them.
type File struct {
	Name    string      `json:"name"`
	Mode    fs.FileMode `json:"mode"`
	Content []byte      `json:"content"`
}

// Paths returns the patterns, each with its directory.
func (f *NodeFiles) Paths() (paths []string) {
	for _, pattern := range f.Patterns {
		paths = append(paths, path.Join(f.Directory, pattern))
	}
	return paths
}

// forEach returns a script that runs body for each file "$f" that matches.
func (f *NodeFiles) forEach(body string) string {
	return fmt.Sprintf("set -e\nfor f in %s; do if [ -f \"$f\" ]; then %s; fi; done\n", strings.Join(f.Patterns, " "), body)
}

func (f *NodeFiles) read(ctx context.Context, reach Environment) error {
	output, err := reach.Shell(ctx, f.Node, f.Directory, f.forEach(`ls -ld "$f" | cut -c2-10; printf %s "$f" | base64; echo :; base64 "$f"; echo ';'`))
	if err != nil {
		return err
	}
	for entry := range strings.SplitSeq(output, ";") {
		mode, rest, _ := strings.Cut(strings.TrimSpace(entry), "\n")
		if mode == "" {
			continue
		}
		encodedName, encoded, _ := strings.Cut(rest, ":")
		name, nameErr := base64.StdEncoding.DecodeString(encodedName)
		content, err := base64.StdEncoding.DecodeString(encoded)
		if nameErr != nil || err != nil || len(name) == 0 {
			return fmt.Errorf("the files of node %s cannot be read: its shell needs ls, cut and base64", f.Node)
		}
		file := File{Name: string(name), Content: content}
		for _, permission := range mode {
			if file.Mode <<= 1; permission != '-' {
				file.Mode |= 1
			}
		}
		f.Saved = append(f.Saved, file)
	}
	return nil
}

// write puts each file back by writing it, since some runtimes miss a move, and only then removes those that were not there.
func (f *NodeFiles) write(ctx context.Context, reach Environment) error {
	script, isOld := "set -e\n", "false"
	for _, file := range f.Saved {
		name := textfmt.ShellWord(file.Name)
		script += fmt.Sprintf("[ -f %[1]s ] || { : >%[1]s; chmod %[2]o %[1]s; }\necho %[3]s | base64 -d >%[1]s\n", name, file.Mode, base64.StdEncoding.EncodeToString(file.Content))
		isOld += ` || [ "$f" = ` + name + " ]"
	}
	_, err := reach.Shell(ctx, f.Node, f.Directory, script+f.forEach(isOld+` || rm -- "$f"`)+f.Then)
	return err
}
