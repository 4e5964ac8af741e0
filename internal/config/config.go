// Package config reads .kubedry.yaml, in which a repository keeps its assumptions and the findings that it has accepted.
package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/twin/assume"
)

// Name is the file's.
const Name = ".kubedry.yaml"

// File is a repository's settings.
type File struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Assume comes after the rules of --assume.
	Assume assume.Rules `json:"assume,omitzero"`
	Accept []Acceptance `json:"accept,omitempty"`
}

// Acceptance keeps findings in the report and out of the verdict.
type Acceptance struct {
	Code report.Code `json:"code"`
	// Object is NAMESPACE/NAME, or NAME for a cluster-scoped one. Without it, any object is meant.
	Object string `json:"object,omitempty"`
	// Reason is shown with the finding.
	Reason string `json:"reason"`
}

// Parse returns a file's assumptions and allowances, or names every field that is wrong.
func Parse(data []byte) (assume.Rules, []report.Allowance, error) {
	f, err := manifest.DecodeOwn[File](data, "Config")
	if err != nil {
		return assume.Rules{}, nil, err
	}
	problems := []error{f.Assume.Validate()}
	var allowances []report.Allowance
	for i, a := range f.Accept {
		allowance, err := report.ParseAllowance(strings.TrimSuffix(string(a.Code)+":"+a.Object, ":"))
		if allowance.Because = strings.TrimSpace(a.Reason); err == nil && allowance.Because == "" {
			err = errors.New("reason is required")
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("accept[%d]: %w", i, err))
		}
		allowances = append(allowances, allowance)
	}
	return f.Assume, allowances, errors.Join(problems...)
}

// Find returns the nearest file from a directory up to the root of its Git repository, or nothing. Outside one, only the directory counts.
func Find(dir string) string {
	has := func(dir, name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err == nil
	}
	if has(dir, Name) {
		return filepath.Join(dir, Name)
	}
	for nearest := ""; ; dir = filepath.Dir(dir) {
		if nearest == "" && has(dir, Name) {
			nearest = filepath.Join(dir, Name)
		}
		switch {
		case has(dir, ".git"):
			return nearest
		case dir == filepath.Dir(dir):
			return ""
		}
	}
}
