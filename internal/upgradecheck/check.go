package upgradecheck

import (
	"errors"
	"fmt"
	"go/scanner"
	"go/token"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Problem is a reason to look at one of our files.
type Problem struct {
	Ours string
	// What says what is wrong, and Reason why our file depends on that. Reason may be empty.
	What, Reason string
}

func (p Problem) String() string {
	return strings.TrimSpace(fmt.Sprintf("%s: %s. %s", p.Ours, p.What, p.Reason))
}

// CheckDependencies returns a problem for each dependency that upstream has changed, or that our file has dropped.
func CheckDependencies(dependencies []Dependency, ours, upstream *Source) []Problem {
	var problems []Problem
	for _, d := range dependencies {
		check := checkSymbol
		if d.Message != "" {
			check = checkMessage
		}
		if err := check(d, ours, upstream); err != nil {
			problems = append(problems, Problem{Ours: d.Ours, What: err.Error(), Reason: d.Reason})
		}
	}
	return problems
}

func checkSymbol(d Dependency, ours, upstream *Source) error {
	if _, err := fs.Stat(ours.files, d.Ours); err != nil {
		return errors.New("this file is listed, and does not exist")
	}
	hash, err := upstream.Hash(d.File, d.Symbol)
	switch {
	case err != nil:
		return err
	case d.Hash == "":
		return fmt.Errorf("%s in %s has no hash yet, which -update adds", d.Symbol, d.File)
	case d.Hash != hash:
		return fmt.Errorf("%s in %s has changed", d.Symbol, d.File)
	}
	return nil
}

func checkMessage(d Dependency, ours, upstream *Source) error {
	quoted, err := upstream.Quotes(d.File, d.Message)
	if err != nil {
		return err
	}
	if !quoted {
		return fmt.Errorf("%s no longer has the message %q", d.File, d.Message)
	}
	quoted, err = ours.Quotes(d.Ours, d.Message)
	if err == nil && !quoted {
		return fmt.Errorf("this file is listed with the message %q, and does not have it", d.Message)
	}
	return err
}

var (
	// upstreamFile matches the path of a Go file that begins with a host name.
	upstreamFile = regexp.MustCompile(`\b[a-z0-9-]+(\.[a-z0-9-]+)+/[\w./-]+\.go\b`)
	// linkname captures the package and the name that a go:linkname directive links to.
	linkname = regexp.MustCompile(`^//go:linkname\s+\S+\s+(\S+)\.(\w+)`)
)

// CheckComments reads the comments of all our Go files outside testdata. It returns a problem for each go:linkname
// that is not among dependencies, and for each upstream file that a comment names and that does not exist.
// A file for which upstream returns ErrNotRequired is taken on trust.
func CheckComments(dependencies []Dependency, ours, upstream fs.FS) ([]Problem, error) {
	var problems []Problem
	err := fs.WalkDir(ours, ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		isHidden := file != "." && strings.HasPrefix(entry.Name(), ".")
		if entry.IsDir() && (isHidden || entry.Name() == "testdata") {
			return fs.SkipDir
		}
		if entry.IsDir() || path.Ext(file) != ".go" {
			return nil
		}
		code, err := fs.ReadFile(ours, file)
		for kind, text := range scan(code, scanner.ScanComments) {
			if kind == token.COMMENT {
				problems = append(problems, checkLinkname(file, text, dependencies)...)
				problems = append(problems, checkNamedFiles(file, text, upstream)...)
			}
		}
		return err
	})
	return problems, err
}

func checkLinkname(ours, comment string, dependencies []Dependency) []Problem {
	match := linkname.FindStringSubmatch(comment)
	if match == nil {
		return nil
	}
	pkg, symbol := match[1], match[2]
	isListed := slices.ContainsFunc(dependencies, func(d Dependency) bool {
		return d.Ours == ours && path.Dir(d.File) == pkg && d.Symbol == symbol
	})
	if isListed {
		return nil
	}
	return []Problem{{
		Ours:   ours,
		What:   fmt.Sprintf("its go:linkname to %s.%s is not listed", pkg, symbol),
		Reason: "The linker does not notice when such a variable goes away or gets another type.",
	}}
}

func checkNamedFiles(ours, comment string, upstream fs.FS) []Problem {
	if !strings.Contains(comment, ".go") {
		return nil
	}
	var problems []Problem
	for _, file := range upstreamFile.FindAllString(comment, -1) {
		_, err := fs.Stat(upstream, file)
		if err != nil && !errors.Is(err, ErrNotRequired) {
			problems = append(problems, Problem{Ours: ours, What: "a comment names " + file + ", which does not exist"})
		}
	}
	return problems
}
