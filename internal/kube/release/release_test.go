package release

import (
	"fmt"
	"testing"
)

func TestNearest(t *testing.T) {
	for source, want := range map[string]string{
		"v1.36.2-eks-1a2b": "v1.36.2-eks-1a2b true",
		"v1.34.0+k3s1":     "v1.34.0+k3s1 true",
		"v1.37.9":          "v1.37.9 true",
		"1.35":             "v1.35.0 true",
		"1.37":             Embedded + " true",
		"v1.33.9":          "v1.34.0 false",
		"v1.38.0":          Embedded + " false",
		"v2.0.0":           Embedded + " false",
		"":                 Embedded + " false",
	} {
		if twin, exact := Nearest(source); fmt.Sprint(twin, " ", exact) != want {
			t.Errorf("%q gives %s %t, want %s", source, twin, exact, want)
		}
	}
}

func TestSkew(t *testing.T) {
	for _, c := range []struct {
		server   string
		kubelets []string
		want     int
	}{
		{"v1.36.2-eks-1", []string{"v1.33.0", "v1.36.9", ""}, 0},
		{"v1.38.0", nil, 0},
		{"v1.35.0", nil, 1},
		{"v1.39.0", nil, 1},
		{"v1.36.0", []string{"v1.32.0", "v1.37.0", "v1.32.0"}, 2},
		{"unknown", []string{"v1.30.0"}, 0},
	} {
		if got := Skew(c.server, c.kubelets); len(got) != c.want {
			t.Errorf("Skew(%s, %v) = %q, want %d", c.server, c.kubelets, got, c.want)
		}
	}
}
