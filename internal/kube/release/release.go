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

// Skew says what upstream does not support about the embedded kubectl with a server, and about that with its kubelets.
func Skew(server string, kubelets []string) (problems []string) {
	behind := func(text string, other *version.Version) int {
		v, err := version.ParseGeneric(text)
		if err != nil {
			return 0
		}
		return int(other.Minor()) - int(v.Minor())
	}
	if n := behind(server, newest); n < -1 || n > 1 {
		problems = append(problems, fmt.Sprintf("kubectl %s supports servers within one minor version, and this is %s", Minor(Embedded), Minor(server)))
	}
	api, err := version.ParseGeneric(server)
	for _, kubelet := range slices.Compact(slices.Sorted(slices.Values(kubelets))) {
		if err == nil && (behind(kubelet, api) < 0 || behind(kubelet, api) > 3) {
			problems = append(problems, fmt.Sprintf("kubelets may be up to three minor versions older than the server and no newer, and some are %s", kubelet))
		}
	}
	return problems
}

// Parse returns the full version for one such as 1.36 or v1.36.2, if a twin can be that.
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
