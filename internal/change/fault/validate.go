package fault

import (
	"cmp"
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

	"github.com/kubedry/kubedry/internal/report"
)

// validator collects what is wrong with a fault. Each method checks the part of the file that it is named after.
type validator struct {
	problems []error
	// roles has the roles of the finders that have been checked so far.
	roles []string
}

// want adds a problem with a field, unless ok is true.
func (v *validator) want(ok bool, field, format string, args ...any) {
	if !ok {
		v.problems = append(v.problems, fmt.Errorf("%s: %s", field, fmt.Sprintf(format, args...)))
	}
}

// validateList checks each item of a list that may not be empty.
func validateList[T any](v *validator, field string, list []T, validate func(field string, item T)) {
	v.want(len(list) > 0, field, "needs at least one entry")
	for i, item := range list {
		validate(fmt.Sprintf("%s[%d]", field, i), item)
	}
}

func (v *validator) fault(f Fault) {
	v.want(f.APIVersion == report.APIVersion, "apiVersion", "want %s, found %q", report.APIVersion, f.APIVersion)
	v.want(f.Kind == "Fault", "kind", "want Fault, found %q", f.Kind)
	isLabel := len(validation.IsDNS1123Label(f.Name)) == 0
	v.want(isLabel, "name", "want lower-case letters, digits and inner hyphens, found %q", f.Name)
	v.want(slices.Contains(Areas, f.Area), "area", "want one of %v, found %q", Areas, f.Area)
	v.want(f.Summary != "", "summary", "is required")

	validateList(v, "find", f.Find, v.finder)
	hasTarget := slices.Contains(v.roles, targetRole)
	v.want(len(f.Find) == 0 || hasTarget, "find", "one entry must be the target, by having no other name")
	validateList(v, "inject", f.Inject, v.step)
	for i, glob := range f.MissingImages {
		_, err := path.Match(glob, "")
		v.want(err == nil && glob != "", fmt.Sprintf("missingImages[%d]", i), "%q is not a glob", glob)
	}
	v.duration("showsAfter", f.ShowsAfter)
	v.duration("recoversWithin", f.RecoversWithin)
	validateList(v, "mended", f.Checks, v.check)
	for i, pattern := range f.FixMayChange {
		v.pattern(fmt.Sprintf("fixMayChange[%d]", i), pattern)
	}

	v.requiredText("symptom", f.Symptom)
	validateList(v, "hints", f.Hints, v.hint)
	if len(f.Diagnosis) > 0 {
		validateList(v, "diagnosis", f.Diagnosis, v.observation)
	}
	v.requiredText("cause", f.Cause)
	validateList(v, "fix", f.Fix, v.requiredText)
}

var roleName = regexp.MustCompile(`^[a-z]\w*$`)

func (v *validator) finder(field string, f Finder) {
	role := f.role()
	taken := role == wholeCluster || v.isDefined(role)
	v.want(roleName.MatchString(role) && !taken, field+".as", "%q is taken, or is not one lower-case word", role)
	validateList(v, field+".resources", f.Resources, v.requiredText)
	v.selector(field+".selector", f.Selector)
	v.selector(field+".drill", f.Drill)
	v.placeholders(field+".name", f.Name)
	v.placeholders(field+".namespace", f.Namespace)
	if f.Hosting != "" {
		v.role(field+".hosting", f.Hosting)
	}
	v.want(!f.Optional || role != targetRole, field+".optional", "the target cannot be optional")
	v.roles = append(v.roles, role)
}

func (v *validator) step(field string, s Step) {
	v.want(s.actions() == 1, field,
		"needs exactly one of patch, replace, create, restart, delete, shell, powerOff, awaitNoPods and pause")
	v.duration(field+".pause", s.Pause)
	v.role(field+".object", s.Object)
	v.placeholders(field+".patch", string(s.Patch))
	v.placeholders(field+".create", string(s.Create))
	switch {
	case s.Patch != nil:
		isObjectOrList := s.Patch[0] == '{' || s.Patch[0] == '['
		v.want(isObjectOrList, field+".patch", "want an object, or a list of JSON patch operations")
	case s.Create != nil:
		var o unstructured.Unstructured
		err := o.UnmarshalJSON(s.Create)
		isComplete := err == nil && o.GetName() != "" && o.GetAPIVersion() != ""
		v.want(isComplete, field+".create", "needs apiVersion, kind and metadata.name")
	case s.Replace != nil:
		v.replacement(field+".replace", *s.Replace)
	case s.Shell != nil:
		v.shell(field+".shell", *s.Shell)
	}
}

// actions returns how many things a step is told to do.
func (s Step) actions() int {
	count := 0
	for _, isSet := range []bool{
		s.Patch != nil, s.Replace != nil, s.Create != nil, s.Restart, s.Delete,
		s.Shell != nil, s.PowerOff, s.AwaitNoPods, s.Pause != 0,
	} {
		if isSet {
			count++
		}
	}
	return count
}

func (v *validator) replacement(field string, r Replacement) {
	validateList(v, field+".field", r.Field, v.requiredText)
	v.pattern(field+".pattern", r.Pattern)
	v.placeholders(field+".with", r.With)
}

func (v *validator) pattern(field, pattern string) {
	v.requiredText(field, pattern)
	_, err := regexp.Compile(pattern)
	v.want(err == nil, field, "%v", err)
}

func (v *validator) shell(field string, s Shell) {
	validateList(v, field+".saves", s.Saves, v.requiredText)
	v.requiredText(field+".run", s.Run)
	v.placeholders(field+".then", s.Then)
	v.placeholders(field+".directory", s.Directory)
}

func (v *validator) check(field string, c Check) {
	names := slices.Sorted(maps.Keys(tests))
	v.want(slices.Contains(names, c.Test), field+".test", "want one of %s, found %q", strings.Join(names, ", "), c.Test)
	isExec, isAnswers := c.Test == execTest, c.Test == answersTest
	if !isExec || c.Object != wholeCluster {
		v.role(field+".object", c.Object)
	}
	runsScript := isExec || c.Test == shellTest
	v.want((c.Run != "") == runsScript, field+".run", "goes with the tests exec and shell, and only with those")
	v.want(strings.HasPrefix(c.Path, "/") == isAnswers, field+".path", "goes with the test answers, and starts with /")
	v.placeholders(field+".run", c.Run)
}

func (v *validator) hint(field string, h Hint) {
	v.requiredText(field+".look", h.Look)
	v.requiredText(field+".if", h.If)
	v.requiredText(field+".then", h.Then)
}

func (v *validator) observation(field string, o Observation) {
	v.requiredText(field+".look", o.Look)
	v.requiredText(field+".shows", o.Shows)
}

func (v *validator) requiredText(field, text string) {
	v.want(strings.TrimSpace(text) != "", field, "is required")
	v.placeholders(field, text)
}

func (v *validator) placeholders(field, text string) {
	for _, parts := range placeholder.FindAllStringSubmatch(text, -1) {
		whole, name, fieldPath := parts[0], parts[1], parts[2]
		_, err := jsonpath.Parse("", "{"+fieldPath+"}")
		v.want(err == nil && v.isDefined(name), field, "%s is not a role that has been found, or a path in one", whole)
	}
}

// isDefined reports whether a placeholder may start with name.
func (v *validator) isDefined(name string) bool {
	return name == imagePlaceholder || name == cniDirPlaceholder || slices.Contains(v.roles, name)
}

func (v *validator) role(field, name string) {
	name = cmp.Or(name, targetRole)
	v.want(slices.Contains(v.roles, name), field, "no earlier entry of find is called %q", name)
}

func (v *validator) selector(field, text string) {
	_, err := labels.Parse(text)
	v.want(err == nil, field, "%v", err)
}

func (v *validator) duration(field string, d report.Duration) {
	v.want(d >= 0 && d <= report.Duration(time.Hour), field, "is from 0s to 1h")
}
