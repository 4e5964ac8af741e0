package build

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/change/gitops"
)

// This file follows applicationset/utils/utils.go in github.com/argoproj/argo-cd.

// templater fills in the template of an ApplicationSet.
type templater struct {
	// isGo is set for Go's templates, with their options. Otherwise a template has only {{NAME}}.
	isGo    bool
	options []string
}

// fillIn returns a copy of a decoded JSON value in which each string and each key has been filled in.
func (t templater) fillIn(value any, given parameters) (any, error) {
	switch v := value.(type) {
	case string:
		return t.fill(v, given)
	case []any:
		filled := make([]any, len(v))
		for i, item := range v {
			var err error
			if filled[i], err = t.fillIn(item, given); err != nil {
				return nil, err
			}
		}
		return filled, nil
	case map[string]any:
		filled := map[string]any{}
		for key, item := range v {
			key, err := t.fill(key, given)
			if err != nil {
				return nil, err
			}
			if filled[key], err = t.fillIn(item, given); err != nil {
				return nil, err
			}
		}
		return filled, nil
	}
	return value, nil
}

var (
	tag          = regexp.MustCompile(`{{.*?}}`)
	validOptions = []string{"missingkey=default", "missingkey=invalid", "missingkey=zero", "missingkey=error"}
)

func (t templater) fill(text string, given parameters) (string, error) {
	if !strings.Contains(text, "{{") {
		return text, nil
	}
	if !t.isGo {
		flat := flatten(given)
		return tag.ReplaceAllStringFunc(text, func(found string) string {
			if value, isGiven := flat[strings.Trim(found, "{} ")]; isGiven {
				return value
			}
			return found
		}), nil
	}
	for _, option := range t.options {
		if !slices.Contains(validOptions, option) { // the template package would panic
			return "", fmt.Errorf("goTemplateOptions has %q, which is no option", option)
		}
	}
	parsed, err := template.New("").Funcs(templateFunctions()).Option(t.options...).Parse(text)
	if err != nil {
		return "", err
	}
	var filled strings.Builder
	err = parsed.Execute(&filled, given)
	return filled.String(), err
}

func templateFunctions() template.FuncMap {
	functions := sprig.TxtFuncMap()
	for _, name := range []string{"env", "expandenv", "getHostByName"} { // these would read the machine
		delete(functions, name)
	}
	functions["normalize"] = normalize
	functions["slugify"] = func(...any) (string, error) {
		return "", gitops.Unsupported("it calls slugify, which kubedry does not have")
	}
	functions["toYaml"] = func(value any) (string, error) {
		text, err := yaml.Marshal(value)
		return strings.TrimSuffix(string(text), "\n"), err
	}
	functions["fromYaml"] = func(text string) (value map[string]any, err error) {
		err = yaml.Unmarshal([]byte(text), &value)
		return value, err
	}
	functions["fromYamlArray"] = func(text string) (value []any, err error) {
		err = yaml.Unmarshal([]byte(text), &value)
		return value, err
	}
	return functions
}

var notInNames = regexp.MustCompile(`[^-a-z0-9.]`)

// normalize returns a text as a name that an object can have.
func normalize(text string) string {
	const longestName = 253
	name := notInNames.ReplaceAllString(strings.ToLower(text), "-")
	return strings.Trim(name[:min(len(name), longestName)], "-.")
}

// flatten returns parameters by the names that {{NAME}} uses, such as cluster.address, path and path[0].
func flatten(given parameters) map[string]string {
	flat := map[string]string{}
	var add func(name string, value any)
	add = func(name string, value any) {
		switch v := value.(type) {
		case map[string]any:
			for key, item := range v {
				add(strings.TrimPrefix(name+"."+key, "."), item)
			}
		case []any:
			for i, item := range v {
				add(fmt.Sprintf("%s.%d", name, i), item)
			}
		case []string: // only the segments of a path have this type
			name = strings.TrimSuffix(name, ".segments")
			flat[name] = strings.Join(v, "/")
			for i, segment := range v {
				flat[fmt.Sprintf("%s[%d]", name, i)] = segment
			}
		default:
			flat[name] = fmt.Sprint(v)
		}
	}
	add("", given)
	return flat
}
