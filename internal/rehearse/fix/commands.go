package fix

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/kubedry/kubedry/internal/analysis/proposal"
	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/kube"
)

// invocationOf returns the kubectl command line of a command about an object.
func invocationOf(command proposal.Command, object kube.Ref) kubectl.Invocation {
	line := kubectl.Line{
		Path:      command.Verb,
		Args:      append([]string{strings.ToLower(object.GroupKind().String()), object.Name}, command.Args...),
		Namespace: object.Namespace,
	}
	for _, flag := range command.Flags {
		line.Flags = append(line.Flags, kubectl.Flag{Name: flag.Name, Value: flag.Value})
	}
	return kubectl.Invocation{Line: line, Display: line.Display(false)}
}

func commandLine(command kubectl.Invocation) string { return "kubectl " + command.Display }

// showsCredential reports whether a command has a credential. What is shown of it would then not be what was proven.
func (w *workspace) showsCredential(command kubectl.Invocation) bool {
	holdsOne := func(flag kubectl.Flag) bool {
		var value any
		return json.Unmarshal([]byte(flag.Value), &value) == nil && len(credential.Find(value)) > 0
	}
	isMasked := strings.Contains(command.Display, credential.Mask) || w.known.Mask(command.Display) != command.Display
	return isMasked || slices.ContainsFunc(command.Flags, holdsOne)
}

// patchCommands returns the commands that make an option's edits in the cluster, and wait for the rollout of those.
// earlier has the options whose commands run before.
func patchCommands(o proposal.Option, earlier candidate) []proposal.Command {
	o.Edits = slices.Clone(o.Edits)
	for i, edit := range o.Edits { // a JSON patch cannot add to a list that does not exist
		if edit.StartsList && !slices.Contains(earlier.editedFields(o.Object), edit.Path.String()) {
			o.Edits[i] = proposal.SetTo(edit.Path, []json.RawMessage{edit.Value})
		}
	}
	patch := proposal.Command{Verb: []string{"patch"}}
	if o.Object.GroupKind().IsCustom() || slices.ContainsFunc(o.Edits, needsJSONPatch) {
		patch.Flags = []proposal.Flag{{Name: "type", Value: "json"}, {Name: "patch", Value: jsonPatch(o.Edits)}}
	} else {
		patch.Flags = []proposal.Flag{{Name: "patch", Value: strategicMergePatch(o.Edits)}}
	}
	rolls := o.Object.Is(kube.KindDeployment, kube.KindStatefulSet, kube.KindDaemonSet)
	editsTemplate := func(edit proposal.Edit) bool { return overlaps(edit.Path.String(), "spec.template") }
	if rolls && slices.ContainsFunc(o.Edits, editsTemplate) {
		return []proposal.Command{patch, proposal.AwaitRollout()}
	}
	return []proposal.Command{patch}
}

// needsJSONPatch reports whether a strategic merge patch might replace a whole list to make an edit.
func needsJSONPatch(edit proposal.Edit) bool {
	hasNoKey := func(step proposal.Step) bool { return step.Field == "" && step.Key == "" }
	return edit.Operation == proposal.Append || slices.ContainsFunc(edit.Path, hasNoKey)
}

func jsonPatch(edits []proposal.Edit) string {
	type operation struct {
		Op    string          `json:"op"`
		Path  string          `json:"path"`
		Value json.RawMessage `json:"value,omitempty"`
	}
	escape := strings.NewReplacer("~", "~0", "/", "~1")
	var operations []operation
	for _, edit := range edits {
		o := operation{Op: "add", Value: edit.Value}
		for _, step := range edit.Path {
			if step.Field == "" {
				o.Path += "/" + strconv.Itoa(step.Index)
			} else {
				o.Path += "/" + escape.Replace(step.Field)
			}
		}
		switch edit.Operation {
		case proposal.Append:
			o.Path += "/-"
		case proposal.Remove:
			o.Op = "remove"
		}
		operations = append(operations, o)
	}
	text, _ := json.Marshal(operations) // each value is JSON already
	return string(text)
}

func strategicMergePatch(edits []proposal.Edit) string {
	var patch any
	for _, edit := range edits {
		patch = withValue(patch, edit.Path, edit.Value) // a removal has no value, which is written as null
	}
	text, _ := json.Marshal(patch) // each value is JSON already
	return string(text)
}

// withValue adds a value to a part of a strategic merge patch, which may be nil.
func withValue(part any, path proposal.Path, value json.RawMessage) any {
	if len(path) == 0 {
		return value
	}
	step := path[0]
	if step.Field != "" {
		fields, exists := part.(map[string]any)
		if !exists {
			fields = map[string]any{}
		}
		fields[step.Field] = withValue(fields[step.Field], path[1:], value)
		return fields
	}
	items, _ := part.([]map[string]any)
	i := slices.IndexFunc(items, func(item map[string]any) bool { return item[step.Key] == step.Value })
	if i < 0 {
		i, items = len(items), append(items, map[string]any{step.Key: step.Value})
	}
	withValue(items[i], path[1:], value)
	return items
}
