package cause

import (
	"strings"

	"github.com/kubedry/kubedry/internal/kube"
)

// HeldByFinalizers explains an object that stays Terminating because nothing removes its finalizers.
func HeldByFinalizers(object kube.Ref, finalizers []string) Cause {
	const removeAll = `--type=merge -p '{"metadata":{"finalizers":null}}'`
	return Cause{
		Message: "nothing that is running removes the finalizer " + strings.Join(finalizers, ", "),
		Remedy: Remedy{
			Advice: "Keep its controller running until the object is gone. " +
				"As a last resort, which skips the clean-up and may leak what it manages:",
			Command: Command{Verb: "patch", Object: object, Flags: removeAll},
		},
	}
}
