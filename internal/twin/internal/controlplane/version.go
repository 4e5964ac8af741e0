package controlplane

import (
	apiversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/component-base/compatibility"
)

// emulatedVersion has /version report the version that is emulated, which is what clients such as Helm go by.
// Info in k8s.io/component-base/compatibility/version.go reports the binary's version. Upstream sets that
// with linker flags, so after a plain go build it is v0.0.0-master.
type emulatedVersion struct {
	compatibility.EffectiveVersion
	gitVersion string
}

func (v emulatedVersion) Info() *apiversion.Info {
	info := v.EffectiveVersion.Info()
	info.GitVersion = v.gitVersion
	info.GitCommit = ""
	info.Minor = info.EmulationMinor
	return info
}
