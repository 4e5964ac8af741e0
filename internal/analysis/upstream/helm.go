package upstream

import "regexp"

// helmWentBack matches the errors of failRelease, in install.go and upgrade.go of helm.sh/helm/v4/pkg/action.
// Helm 3 calls the flag atomic.
var helmWentBack = regexp.MustCompile(`failed, and has been (rolled back|uninstalled) due to [\w-]+ being set`)

// HelmWentBack returns "rolled back" or "uninstalled" if Helm's error says that it did that on failure, or else "".
func HelmWentBack(message string) string {
	if match := helmWentBack.FindStringSubmatch(message); match != nil {
		return match[1]
	}
	return ""
}
