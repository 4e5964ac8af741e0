package release

import (
	"fmt"
	"testing"
)

func TestNearest(t *testing.T) {
	for source, want := range map[string]string{
		"v1.36.2-eks-1a2b": "v1.36.2-eks-1a2b true", "v1.34.0+k3s1": "v1.34.0+k3s1 true", "v1.37.9": "v1.37.9 true", "1.35": "v1.35.0 true", "1.37": Embedded + " true",
		"v1.33.9": "v1.34.0 false", "v1.38.0": Embedded + " false", "v2.0.0": Embedded + " false", "": Embedded + " false",
	} {
		if twin, exact := Nearest(source); fmt.Sprint(twin, " ", exact) != want {
			t.Errorf("%q gives %s %t, want %s", source, twin, exact, want)
		}
	}
}
