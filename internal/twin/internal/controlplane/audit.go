package controlplane

import (
	"os"
	"path/filepath"

	genericoptions "k8s.io/apiserver/pkg/server/options"

	"github.com/kubedry/kubedry/internal/kube"
)

// auditPolicy records every request from outside but a drill's, and what controllers and kubelets change
// other than in their routine. The only bodies are those of deletions, which say
// whether they are dry runs, so the log holds no Secret's value.
const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- {level: None, users: ["system:apiserver", "` + kube.DrillUser + `"]}
- {level: None, userGroups: ["` + kube.TwinGroup + `"], verbs: [get, list, watch]}
- level: None
  userGroups: ["` + kube.TwinGroup + `"]
  resources:
  - {group: "*", resources: [leases, events, "*/status"]}
- {level: Request, verbs: [delete, deletecollection]}
- {level: Metadata}
`

// auditLogMegabytes is the size at which the log is set aside for a new one. One older log is kept.
const auditLogMegabytes = 100

// configureAudit has the API server write an audit log, if o asks for one.
func configureAudit(settings *genericoptions.AuditOptions, o Options) error {
	if o.AuditLog == "" {
		return nil
	}
	settings.PolicyFile = filepath.Join(o.Dir, "audit-policy.yaml")
	settings.LogOptions.Path = o.AuditLog
	settings.LogOptions.MaxSize = auditLogMegabytes
	settings.LogOptions.MaxBackups = 1
	return os.WriteFile(settings.PolicyFile, []byte(auditPolicy), 0o600)
}
