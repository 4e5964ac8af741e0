package fault

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/jsonpath"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/report"
)

// Parse reads a fault file, and names every field that is wrong.
func Parse(data []byte) (Fault, error) {
	if err := manifest.CheckOneDocument(data); err != nil {
		return Fault{}, err
	}
	text, err := yaml.YAMLToJSONStrict(data)
	if err != nil {
		return Fault{}, err
	}
	var f Fault
	unknown, err := kjson.UnmarshalStrict(text, &f)
	if err = cmp.Or(err, errors.Join(unknown...)); err != nil {
		return Fault{}, err
	}
	v := validator{roles: []string{imageValue, cniDirValue}}
	v.fault(f)
	return f, errors.Join(v.problems...)
}

type validator struct {
	problems []error
	// roles has those that have been found so far, after the values that every fault has.
	roles []string
}

func (v *validator) want(ok bool, field, format string, args ...any) {
	if !ok {
		v.problems = append(v.problems, fmt.Errorf("%s: %s", field, fmt.Sprintf(format, args...)))
	}
}

func (v *validator) required(field, text string) {
	v.want(strings.TrimSpace(text) != "", field, "is required")
	v.placeholders(field, text)
}

func (v *validator) placeholders(field, text string) {
	for _, match := range placeholder.FindAllStringSubmatch(text, -1) {
		_, err := jsonpath.Parse("", "{"+match[2]+"}")
		v.want(err == nil && slices.Contains(v.roles, match[1]), field, "%s is not a role that has been found, or a path in one", match[0])
	}
}

func (v *validator) role(field, name string) {
	name = cmp.Or(name, targetRole)
	v.want(name != imageValue && name != cniDirValue && slices.Contains(v.roles, name), field, "no earlier entry of find is called %q", name)
}

func (v *validator) duration(field string, d report.Duration) {
	v.want(d >= 0 && d <= report.Duration(time.Hour), field, "is from 0s to 1h")
}

// each validates a list that may not be empty.
func each[T any](v *validator, field string, list []T, validate func(field string, item T)) {
	v.want(len(list) > 0, field, "needs at least one entry")
	for i, item := range list {
		validate(fmt.Sprintf("%s[%d]", field, i), item)
	}
}

func (v *validator) fault(f Fault) {
	v.want(f.APIVersion == report.APIVersion, "apiVersion", "want %s, found %q", report.APIVersion, f.APIVersion)
	v.want(f.Kind == "Fault", "kind", "want Fault, found %q", f.Kind)
	v.want(len(validation.IsDNS1123Label(f.Name)) == 0, "name", "want lower-case letters, digits and inner hyphens, found %q", f.Name)
	v.want(slices.Contains(Areas, f.Area), "area", "want one of %v, found %q", Areas, f.Area)
	v.want(f.Summary != "", "summary", "is required")
	each(v, "find", f.Find, v.finder)
	v.want(len(f.Find) == 0 || slices.Contains(v.roles, targetRole), "find", "one entry must be the target, by having no other name")
	each(v, "inject", f.Inject, v.step)
	for i, glob := range f.MissingImages {
		_, err := path.Match(glob, "")
		v.want(err == nil && glob != "", fmt.Sprintf("missingImages[%d]", i), "%q is not a glob", glob)
	}
	v.duration("showsAfter", f.ShowsAfter)
	v.duration("recoversWithin", f.RecoversWithin)
	each(v, "mended", f.Checks, v.check)
	v.required("symptom", f.Symptom)
	each(v, "hints", f.Hints, func(field string, h Hint) {
		v.required(field+".look", h.Look)
		v.required(field+".if", h.If)
		v.required(field+".then", h.Then)
	})
	v.required("cause", f.Cause)
	each(v, "fix", f.Fix, v.required)
}

var roleName = regexp.MustCompile(`^[a-z]\w*$`)

func (v *validator) finder(field string, f Finder) {
	v.want(roleName.MatchString(f.role()) && f.role() != wholeCluster && !slices.Contains(v.roles, f.role()), field+".as", "%q is taken, or is not one lower-case word", f.role())
	each(v, field+".resources", f.Resources, v.required)
	for _, s := range [][2]string{{"selector", f.Selector}, {"drill", f.Drill}} {
		_, err := labels.Parse(s[1])
		v.want(err == nil, field+"."+s[0], "%v", err)
	}
	v.placeholders(field+".name", f.Name)
	v.placeholders(field+".namespace", f.Namespace)
	if f.Hosting != "" {
		v.role(field+".hosting", f.Hosting)
	}
	v.want(!f.Optional || f.role() != targetRole, field+".optional", "the target cannot be")
	v.roles = append(v.roles, f.role())
}

func (v *validator) step(field string, s Step) {
	actions := slices.DeleteFunc([]bool{s.Patch != nil, s.Replace != nil, s.Create != nil, s.Restart, s.Delete, s.Shell != nil, s.PowerOff, s.AwaitNoPods, s.Pause != 0}, func(set bool) bool { return !set })
	v.want(len(actions) == 1, field, "needs exactly one of patch, replace, create, restart, delete, shell, powerOff, awaitNoPods and pause")
	v.duration(field+".pause", s.Pause)
	v.role(field+".object", s.Object)
	v.placeholders(field+".patch", string(s.Patch))
	v.placeholders(field+".create", string(s.Create))
	switch {
	case s.Patch != nil:
		v.want(s.Patch[0] == '{' || s.Patch[0] == '[', field+".patch", "want an object, or a list of JSON patch operations")
	case s.Create != nil:
		var o unstructured.Unstructured
		v.want(o.UnmarshalJSON(s.Create) == nil && o.GetName() != "" && o.GetAPIVersion() != "", field+".create", "needs apiVersion, kind and metadata.name")
	case s.Replace != nil:
		each(v, field+".replace.field", s.Replace.Field, v.required)
		v.required(field+".replace.pattern", s.Replace.Pattern)
		v.placeholders(field+".replace.with", s.Replace.With)
		_, err := regexp.Compile(s.Replace.Pattern)
		v.want(err == nil, field+".replace.pattern", "%v", err)
	case s.Shell != nil:
		each(v, field+".shell.saves", s.Shell.Saves, v.required)
		v.required(field+".shell.run", s.Shell.Run)
		v.placeholders(field+".shell.then", s.Shell.Then)
		v.placeholders(field+".shell.directory", s.Shell.Directory)
	}
}

func (v *validator) check(field string, c Check) {
	_, known := tests[c.Test]
	v.want(known, field+".test", "want one of %s, found %q", strings.Join(slices.Sorted(maps.Keys(tests)), ", "), c.Test)
	if c.Object != wholeCluster || c.Test != execTest {
		v.role(field+".object", c.Object)
	}
	v.want((c.Run != "") == (c.Test == execTest), field+".run", "goes with the test exec, and only with that")
	v.want(strings.HasPrefix(c.Path, "/") == (c.Test == answersTest), field+".path", "goes with the test answers, and starts with /")
	v.placeholders(field+".run", c.Run)
}
