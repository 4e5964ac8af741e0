// Package release knows which Kubernetes versions a twin can be.
package release

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// Embedded is the Kubernetes release that go.mod requires.
const Embedded = "v1.37.2"

var (
	newest = version.MustParse(Embedded)
	// oldest is as far back as upstream's components emulate.
	oldest = newest.SubtractMinor(3)
)

// Range names the versions that a twin can be.
func Range() string { return Minor(oldest.String()) + " to " + Minor(Embedded) }

// Minor returns a valid version's first two numbers, as in 1.36.
func Minor(text string) string {
	v := version.MustParseGeneric(text)
	return version.MajorMinor(v.Major(), v.Minor()).String()
}

// Skew returns the breaches of upstream's version skew policy: between the embedded kubectl and a server,
// and between that server and its kubelets. Versions that cannot be parsed are ignored.
func Skew(server string, kubelets []string) (problems []string) {
	api, err := version.ParseGeneric(server)
	if err != nil {
		return nil
	}
	if behind := minorsBehind(api, newest); behind < -1 || behind > 1 {
		const format = "kubectl %s supports servers within one minor version, and this is %s"
		problems = append(problems, fmt.Sprintf(format, Minor(Embedded), Minor(server)))
	}
	for _, text := range slices.Compact(slices.Sorted(slices.Values(kubelets))) {
		kubelet, err := version.ParseGeneric(text)
		if err != nil {
			continue
		}
		if behind := minorsBehind(kubelet, api); behind < 0 || behind > 3 {
			const rule = "kubelets may be up to three minor versions older than the server and no newer"
			problems = append(problems, rule+", and some are "+text)
		}
	}
	return problems
}

// minorsBehind returns how many minor versions v is older than other.
func minorsBehind(v, other *version.Version) int { return int(other.Minor()) - int(v.Minor()) }

// Parse returns the full form of a version such as 1.36 or v1.36.2. It fails if a twin cannot be that version.
func Parse(text string) (string, error) {
	v, err := version.ParseGeneric(text)
	if err != nil {
		return "", fmt.Errorf("%q is not a version such as %s", text, Minor(Embedded))
	}
	nearest, exact := Nearest(text)
	if !exact {
		return "", fmt.Errorf("a twin can be Kubernetes %s, not %s", Range(), Minor(v.String()))
	}
	return nearest, nil
}

// Nearest returns the version that a twin of a source reports, and whether that
// is of the source's own minor release. A vendor's suffix is kept: charts test for it.
func Nearest(source string) (twin string, exact bool) {
	v, err := version.ParseGeneric(source)
	switch {
	case err != nil, v.GreaterThan(newest) && Minor(source) != Minor(Embedded):
		return Embedded, false
	case v.LessThan(version.MajorMinor(oldest.Major(), oldest.Minor())):
		return "v" + Minor(oldest.String()) + ".0", false
	}
	if _, err := version.ParseSemantic(source); err == nil {
		return "v" + strings.TrimPrefix(strings.TrimSpace(source), "v"), true
	}
	if Minor(source) == Minor(Embedded) {
		return Embedded, true
	}
	return "v" + Minor(source) + ".0", true
}
