package program

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/kubedry/kubedry/internal/kube"
)

// helmName matches the names under which Helm is installed, such as helm, helm3 and helm-4.2.
var helmName = regexp.MustCompile(`^helm(-?v?\d[\d.]*)?$`)

// IsHelm reports whether a program, given by its name or its path, is Helm.
func IsHelm(program string) bool { return helmName.MatchString(filepath.Base(program)) }

// IsRepeatable reports whether the program is Helm itself, and reads no pipe besides its standard input.
func (p *Program) IsRepeatable() bool {
	isSeparator := func(r rune) bool { return r == '=' || r == ',' }
	for _, arg := range p.args[1:] {
		for path := range strings.FieldsFuncSeq(strings.TrimPrefix(arg, "-f"), isSeparator) {
			if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() && !info.IsDir() {
				return false
			}
		}
	}
	return IsHelm(p.args[0])
}

// IsHelmRecord reports whether an object is one in which Helm keeps a revision of a release.
// See makeKey in helm.sh/helm/v4/pkg/storage/storage.go.
func IsHelmRecord(object kube.Ref) bool {
	return object.Is(kube.KindSecret, kube.KindConfigMap) && strings.HasPrefix(object.Name, "sh.helm.release.")
}

// IsAboutHelmRecords reports whether a request names such an object, or lists them.
func IsAboutHelmRecords(info *request.RequestInfo) bool {
	return strings.HasPrefix(info.Name, "sh.helm.release.") || strings.Contains(info.LabelSelector, "owner=helm")
}

func isFromHelm(req *http.Request) bool { return strings.HasPrefix(req.UserAgent(), "Helm/") }

// defaultHelmTimeout is the default of --timeout in Helm 3 and Helm 4.
const defaultHelmTimeout = 5 * time.Minute

var (
	helmInScript = regexp.MustCompile(`(?:^|[\s/;&|("'])helm\s(?:\\\n|[^;&|\n])*`)
	timeoutFlag  = regexp.MustCompile(`\s--timeout[\s=]+["']?([^\s"')]*)`)
)

// helmTimeout returns the longest --timeout of the Helm commands in a program's arguments.
// It returns zero if the arguments do not tell, as when Helm is called by a script file or with variables.
func helmTimeout(args []string) time.Duration {
	line := strings.Join(args, " ")
	if IsHelm(args[0]) {
		return timeoutOf(line)
	}
	var longest time.Duration
	for _, command := range helmInScript.FindAllString(line, -1) {
		timeout := timeoutOf(command)
		if timeout == 0 || strings.Contains(command, "$") && !timeoutFlag.MatchString(command) {
			return 0
		}
		longest = max(longest, timeout)
	}
	return longest
}

func timeoutOf(command string) time.Duration {
	timeout := defaultHelmTimeout
	for _, match := range timeoutFlag.FindAllStringSubmatch(command, -1) {
		timeout, _ = time.ParseDuration(match[1]) // zero stands for a value that is not known
	}
	return max(0, timeout)
}
