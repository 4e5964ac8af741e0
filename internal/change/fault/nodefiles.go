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

// NodeFiles is a backup of all the files on a node that matched some shell patterns.
type NodeFiles struct {
	Node      string   `json:"node"`
	Directory string   `json:"directory,omitempty"`
	Patterns  []string `json:"patterns"`
	Saved     []File   `json:"saved"`
	// Then is a script that runs once the files are restored.
	Then string `json:"then,omitempty"`
}

// File is one saved file.
type File struct {
	Name    string      `json:"name"`
	Mode    fs.FileMode `json:"mode"`
	Content []byte      `json:"content"`
}

// Paths returns the patterns, each with its directory.
func (f *NodeFiles) Paths() []string {
	var paths []string
	for _, pattern := range f.Patterns {
		paths = append(paths, path.Join(f.Directory, pattern))
	}
	return paths
}

// forEach returns a script that runs body for each file "$f" that matches the patterns.
func (f *NodeFiles) forEach(body string) string {
	const loop = `for f in %s; do if [ -f "$f" ]; then %s; fi; done`
	return "set -e\n" + fmt.Sprintf(loop, strings.Join(f.Patterns, " "), body) + "\n"
}

// printFile prints the permissions of the file "$f" on one line, then its name and a colon, then its content and a
// semicolon. The name and the content are in base64.
const printFile = `ls -ld "$f" | cut -c2-10; printf %s "$f" | base64; echo :; base64 "$f"; echo ';'`

// save reads the files that match the patterns into f.Saved.
func (f *NodeFiles) save(ctx context.Context, environment Environment) error {
	output, err := environment.Shell(ctx, f.Node, f.Directory, f.forEach(printFile))
	if err != nil {
		return err
	}
	for entry := range strings.SplitSeq(output, ";") {
		entry = strings.TrimSpace(entry)
		if entry == "" {
			continue
		}
		file, ok := parsePrintedFile(entry)
		if !ok {
			return fmt.Errorf("the files of node %s cannot be read: its shell needs ls, cut and base64", f.Node)
		}
		f.Saved = append(f.Saved, file)
	}
	return nil
}

// parsePrintedFile reads the output of printFile, without its semicolon.
func parsePrintedFile(entry string) (File, bool) {
	permissions, rest, _ := strings.Cut(entry, "\n")
	encodedName, encodedContent, _ := strings.Cut(rest, ":")
	name, err := base64.StdEncoding.DecodeString(encodedName)
	if err != nil || len(name) == 0 {
		return File{}, false
	}
	content, err := base64.StdEncoding.DecodeString(encodedContent)
	if err != nil {
		return File{}, false
	}
	file := File{Name: string(name), Content: content}
	for _, permission := range permissions { // such as rw-r--r--
		file.Mode <<= 1
		if permission != '-' {
			file.Mode |= 1
		}
	}
	return file, true
}

// restore writes the saved files again, and then removes the matching files that were not saved.
// It writes a file even if it could move it back, since some container runtimes do not notice a move.
func (f *NodeFiles) restore(ctx context.Context, environment Environment) error {
	script := "set -e\n"
	wasSaved := "false"
	for _, file := range f.Saved {
		name := textfmt.ShellWord(file.Name)
		script += fmt.Sprintf("[ -f %[1]s ] || { : >%[1]s; chmod %[2]o %[1]s; }\n", name, file.Mode)
		script += fmt.Sprintf("echo %s | base64 -d >%s\n", base64.StdEncoding.EncodeToString(file.Content), name)
		wasSaved += ` || [ "$f" = ` + name + " ]"
	}
	script += f.forEach(wasSaved + ` || rm -- "$f"`)
	_, err := environment.Shell(ctx, f.Node, f.Directory, script+f.Then)
	return err
}
