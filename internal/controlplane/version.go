package controlplane

import (
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/component-base/compatibility"
)

// Version is the Kubernetes release that go.mod requires.
const Version = "v1.37.2"

// stampedVersion reports Version. Upstream sets its own with linker flags, so
// under a plain go build it would call itself v0.0.0-master.
type stampedVersion struct{ compatibility.EffectiveVersion }

func (v stampedVersion) Info() *version.Info {
	info := v.EffectiveVersion.Info()
	info.GitVersion, info.GitCommit = Version, ""
	return info
}
