package controlplane

import (
	apiversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/component-base/compatibility"
)

// stampedVersion reports the version that is emulated, which is what clients
// such as Helm go by. Upstream reports its binary's, and sets that with linker
// flags, so under a plain go build it would call itself v0.0.0-master.
type stampedVersion struct {
	compatibility.EffectiveVersion
	emulated string
}

func (v stampedVersion) Info() *apiversion.Info {
	info := v.EffectiveVersion.Info()
	info.GitVersion, info.GitCommit, info.Minor = v.emulated, "", info.EmulationMinor
	return info
}
