// Package git reads a repository's history with the user's own git. It never writes to the repository: not to its
// working tree, its index or its references.
package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Repository is a checkout on disk.
type Repository struct {
	// Root is the top of the working tree.
	Root string
}

// Open returns the repository that a directory is in.
func Open(ctx context.Context, dir string) (*Repository, error) {
	root, err := (&Repository{Root: dir}).git(ctx, "rev-parse", "--show-toplevel")
	if err != nil {
		return nil, err
	}
	return &Repository{Root: root}, nil
}

// git runs a command, and returns its output without the last newline. Its error has git's own message.
func (r *Repository) git(ctx context.Context, args ...string) (string, error) {
	return r.gitWith(ctx, nil, args...)
}

// withoutSideEffects keeps git from running hooks and daemons, and from writing files beside an index.
var withoutSideEffects = []string{
	"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false",
	"-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false", "-c", "index.sparse=false",
}

func (r *Repository) gitWith(ctx context.Context, variables []string, args ...string) (string, error) {
	command := exec.CommandContext(ctx, "git", slices.Concat(withoutSideEffects, args)...)
	command.Dir = r.Root
	command.Env = append(os.Environ(), "GIT_TERMINAL_PROMPT=0", "GIT_LFS_SKIP_SMUDGE=1", "GIT_OPTIONAL_LOCKS=0")
	command.Env = append(command.Env, variables...)
	var stderr bytes.Buffer
	command.Stderr = &stderr
	output, err := command.Output()
	if message := strings.TrimSpace(stderr.String()); err != nil && message != "" {
		return "", errors.New(strings.TrimPrefix(message, "fatal: "))
	}
	return strings.TrimSuffix(string(output), "\n"), err
}

// Commit returns the commit that a revision names, and whether the repository has one.
func (r *Repository) Commit(ctx context.Context, revision string) (string, bool) {
	commit, err := r.git(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", revision+"^{commit}")
	return commit, err == nil
}

// BranchTip returns the last commit of a branch, as origin has it or else as this checkout does.
func (r *Repository) BranchTip(ctx context.Context, branch string) (string, bool) {
	if commit, found := r.Commit(ctx, "refs/remotes/origin/"+branch); found {
		return commit, true
	}
	return r.Commit(ctx, "refs/heads/"+branch)
}

// RemoteURLs returns the addresses of the repository's remotes.
func (r *Repository) RemoteURLs(ctx context.Context) []string {
	settings, _ := r.git(ctx, "config", "--get-regexp", `^remote\..*\.url$`) // it fails if there is none
	var urls []string
	for line := range strings.Lines(settings) {
		_, url, _ := strings.Cut(strings.TrimSpace(line), " ")
		urls = append(urls, url)
	}
	return urls
}

// Export writes the files of a commit into dir, as a checkout would. That includes the files of each submodule that
// is checked out and has the commit which is wanted of it.
func (r *Repository) Export(ctx context.Context, commit, dir string) error {
	// git archive would leave out what .gitattributes marks as export-ignore. So this uses an index of its own.
	indexDir, err := os.MkdirTemp("", "kubedry-index-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(indexDir) //nolint:errcheck // temporary
	index := []string{"GIT_INDEX_FILE=" + filepath.Join(indexDir, "index")}
	if _, err := r.gitWith(ctx, index, "read-tree", commit); err != nil {
		return fmt.Errorf("reading commit %s: %w", commit, err)
	}
	if _, err := r.gitWith(ctx, index, "checkout-index", "--all", "--force", "--prefix="+dir+"/"); err != nil {
		return fmt.Errorf("copying the files of commit %s: %w", commit, err)
	}
	entries, err := r.gitWith(ctx, index, "ls-files", "--stage", "-z")
	if err != nil {
		return err
	}
	for entry := range strings.SplitSeq(entries, "\x00") { // each is MODE OBJECT STAGE, a tab, and the path
		about, path, _ := strings.Cut(entry, "\t")
		if rest, isSubmodule := strings.CutPrefix(about, "160000 "); isSubmodule {
			wanted, _, _ := strings.Cut(rest, " ")
			if err := r.exportSubmodule(ctx, path, wanted, dir); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Repository) exportSubmodule(ctx context.Context, path, commit, dir string) error {
	submodule := &Repository{Root: filepath.Join(r.Root, path)}
	if _, found := submodule.Commit(ctx, commit); !found {
		return nil // whatever needs its files will fail to render, and say so
	}
	return submodule.Export(ctx, commit, filepath.Join(dir, path))
}
