package git

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
)

const fetchAdvice = "This is a shallow clone. Fetch its history with git fetch --unshallow; " +
	"in GitHub Actions give actions/checkout fetch-depth: 0, and in GitLab set GIT_DEPTH: 0"

// Base is the revision that the working tree is compared with.
type Base struct {
	Commit string
	// Branches has the branches that the working tree is taken to be merged into.
	Branches []string
}

// FindBase returns the base that a revision names. As in git checkout, BRANCH... is the merge base of that branch and
// HEAD. An empty revision is the merge base with the default branch. Each error says what to do.
func (r *Repository) FindBase(ctx context.Context, revision string) (Base, error) {
	defaultBranch := r.defaultBranch(ctx)
	if revision == "" && defaultBranch == "" {
		return Base{}, r.failure(ctx, "the repository has no default branch to compare with",
			"Fetch that branch, or name a revision with --base")
	}
	if revision == "" && r.isOnlyCommitOf(ctx, defaultBranch) {
		return Base{}, fmt.Errorf("there is nothing to compare with but HEAD itself. %s", fetchAdvice)
	}
	revision = cmp.Or(revision, defaultBranch+"...")
	named, other, isMergeBase := strings.Cut(revision, "...")
	commit, found := r.Commit(ctx, cmp.Or(named, "HEAD"))
	if !found {
		problem := fmt.Sprintf("--base: %q is no revision of this repository, and no directory", named)
		return Base{}, r.failure(ctx, problem, "Check its spelling, or fetch it")
	}
	if isMergeBase {
		other = cmp.Or(other, "HEAD")
		var err error
		if commit, err = r.git(ctx, "merge-base", "--end-of-options", commit, other); err != nil {
			return Base{}, r.failure(ctx, fmt.Sprintf("%s and %s have no merge base", named, other),
				"Name a revision with --base")
		}
	}
	current, _ := r.git(ctx, "branch", "--show-current") // it is empty if HEAD is detached
	branches := []string{current, branchName(defaultBranch), branchName(named)}
	branches = slices.DeleteFunc(branches, func(name string) bool { return name == "" })
	return Base{Commit: commit, Branches: branches}, nil
}

func (r *Repository) isShallow(ctx context.Context) bool {
	answer, _ := r.git(ctx, "rev-parse", "--is-shallow-repository")
	return answer == "true"
}

// isOnlyCommitOf reports whether the checkout is an unedited shallow clone of a branch. Such a clone may take the
// branch of a pull request for the default one, and would then find no difference.
func (r *Repository) isOnlyCommitOf(ctx context.Context, branch string) bool {
	tip, _ := r.Commit(ctx, branch)
	head, _ := r.Commit(ctx, "HEAD")
	if tip != head || !r.isShallow(ctx) {
		return false
	}
	edits, err := r.git(ctx, "status", "--porcelain", "--untracked-files=no")
	return err == nil && edits == ""
}

// failure returns an error with advice. In a shallow clone, missing history is the more likely cause.
func (r *Repository) failure(ctx context.Context, problem, advice string) error {
	if r.isShallow(ctx) {
		advice = fetchAdvice
	}
	return fmt.Errorf("%s. %s", problem, advice)
}

// defaultBranch returns a name of the branch that pull requests go to, or "" if the checkout has none.
func (r *Repository) defaultBranch(ctx context.Context) string {
	ofOrigin, _ := r.git(ctx, "symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD")
	configured, _ := r.git(ctx, "config", "init.defaultBranch")
	for _, branch := range []string{ofOrigin, "origin/main", "origin/master", "main", "master", configured} {
		if _, found := r.Commit(ctx, branch); branch != "" && found {
			return branch
		}
	}
	return ""
}

// branchName returns a branch's name without what says where it is kept.
func branchName(revision string) string {
	for _, prefix := range []string{"refs/heads/", "refs/remotes/", "origin/"} {
		revision = strings.TrimPrefix(revision, prefix)
	}
	return revision
}
