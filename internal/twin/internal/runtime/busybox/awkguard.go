package busybox

import (
	"cmp"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	awklexer "github.com/benhoyt/goawk/lexer"
	awkparser "github.com/benhoyt/goawk/parser"
)

// The interpreter in github.com/benhoyt/goawk/interp/interp.go has no limit on memory, and no hook for one.
// So a program is rewritten to pass every value that can grow through the functions of these names.
const (
	guardString      = "kubedry_string"
	guardSplit       = "kubedry_split"
	guardReplacement = "kubedry_replacement"
	guardField       = "kubedry_field"
)

const (
	// awkValueCost is what a string, a field or an element of an array counts for besides its text.
	awkValueCost = 48
	// maxAwkArguments bounds what one printf or one subscript can join.
	maxAwkArguments = 32
)

// awkGuards returns the functions that a rewritten program calls. They cannot tell when a
// string is no longer used, so each one counts against the limit for as long as awk runs.
func (c *Call) awkGuards() map[string]any {
	use := func(bytes int) error {
		if err := c.CheckSize(bytes); err != nil {
			return err
		}
		return c.Allocate(bytes + awkValueCost)
	}
	return map[string]any{
		guardString: func(made string) (string, error) { return made, use(len(made)) },
		guardSplit:  func(text string) (string, error) { return text, c.Allocate(len(text) * awkValueCost) },
		guardReplacement: func(replacement string, targetLength int) (string, error) {
			return replacement, use((targetLength + 1) * (len(replacement) + 1))
		},
		// Setting a field, or their number, rebuilds the record.
		guardField: func(index, recordLength, fields, separatorLength int) (int, error) {
			return index, use(recordLength + max(0, min(index, maxLineLength), fields)*(separatorLength+awkValueCost))
		},
	}
}

// awkRewriter puts the guards into a syntax tree. It recognises nodes by the names of their types, since those are
// internal to GoAWK: see github.com/benhoyt/goawk/internal/ast/ast.go.
type awkRewriter struct {
	// variable is the type of the node that prints as its name, which lets any text take a node's place.
	variable             reflect.Type
	changed, unsupported bool
}

// guardAwk returns the source of a program with its guards. It returns false if the program cannot be guarded.
func guardAwk(source string) (string, bool) {
	program, err := awkparser.ParseProgram([]byte(source), nil)
	if err != nil || unsupportedAwk.MatchString(program.String()) {
		return "", false
	}
	sample, err := awkparser.ParseProgram([]byte("x"), nil)
	if err != nil {
		return "", false
	}
	r := awkRewriter{variable: reflect.TypeOf(sample.Actions[0].Pattern[0]).Elem()}
	r.walk(reflect.ValueOf(&program.Program))
	if r.changed {
		source = program.String()
	}
	return source, !r.unsupported
}

// walk rewrites the nodes at and below a value, the innermost first.
func (r *awkRewriter) walk(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		r.walk(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			r.walk(v.Field(i))
		}
	case reflect.Slice:
		r.unsupported = r.unsupported || v.Type().Elem().Name() == "Expr" && v.Len() > maxAwkArguments
		for i := range v.Len() {
			r.walk(v.Index(i))
		}
	case reflect.Interface:
		if !v.IsNil() {
			r.walk(v.Elem())
			r.rewrite(v)
		}
	}
}

// rewrite guards the node in a slot, which is a field or an element that holds an expression or a statement.
func (r *awkRewriter) rewrite(slot reflect.Value) {
	field := nodeIn(slot).FieldByName
	switch nodeIn(slot).Type().Name() {
	case "NumExpr": // it would be printed with only six digits
		r.replace(slot, strconv.FormatFloat(field("Value").Float(), 'g', -1, 64))
	case "BinaryExpr":
		if field("Op").Interface() == awklexer.CONCAT {
			r.wrap(slot, guardString)
		}
	case "IndexExpr":
		for _, subscript := range field("Index").Seq2() {
			r.wrap(subscript, guardString)
		}
	case "AssignExpr":
		if textOf(field("Left")) == "NF" {
			r.wrapFieldNumber(field("Right"))
		}
		r.guardTarget(field("Left"))
	case "AugAssignExpr":
		r.unsupported = r.unsupported || textOf(field("Left")) == "NF" && field("Op").Interface() != awklexer.SUB
		r.guardTarget(field("Left"))
	case "IncrExpr":
		r.guardTarget(field("Expr"))
	case "CallExpr":
		r.guardCall(slot, field("Func").Interface(), field("Args"))
	}
}

// guardCall guards a call of one of awk's functions that make strings or arrays.
func (r *awkRewriter) guardCall(slot reflect.Value, function any, args reflect.Value) {
	switch function {
	case awklexer.F_SPRINTF, awklexer.F_TOLOWER, awklexer.F_TOUPPER:
		r.wrap(slot, guardString)
	case awklexer.F_SPLIT:
		r.wrap(args.Index(0), guardSplit)
	case awklexer.F_SUB, awklexer.F_GSUB:
		target := ""
		if args.Len() > 2 {
			target = textOf(args.Index(2))
			r.guardTarget(args.Index(2))
		}
		// The guard evaluates the target a second time, so that must have no effect.
		for _, effect := range []string{"++", "--", "= ", "getline", "rand(", "sub("} {
			r.unsupported = r.unsupported || strings.Contains(target, effect)
		}
		r.wrap(args.Index(1), guardReplacement, "length("+cmp.Or(target, "$0")+")")
	}
}

// guardTarget guards what is assigned to, if that is a field.
func (r *awkRewriter) guardTarget(slot reflect.Value) {
	if target := nodeIn(slot); target.Type().Name() == "FieldExpr" {
		r.wrapFieldNumber(target.FieldByName("Index"))
	}
}

func (r *awkRewriter) wrapFieldNumber(slot reflect.Value) {
	r.wrap(slot, guardField, "length($0)", "NF", "length(OFS)")
}

// wrap makes the expression in a slot the first argument of a guard.
func (r *awkRewriter) wrap(slot reflect.Value, guard string, more ...string) {
	r.changed = true
	r.replace(slot, guard+"("+strings.Join(append([]string{textOf(slot)}, more...), ", ")+")")
}

// replace puts a node that prints as text into a slot.
func (r *awkRewriter) replace(slot reflect.Value, text string) {
	node := reflect.New(r.variable)
	node.Elem().FieldByName("Name").SetString(text)
	slot.Set(node)
}

func nodeIn(slot reflect.Value) reflect.Value { return slot.Elem().Elem() }
func textOf(slot reflect.Value) string        { return fmt.Sprint(slot.Interface()) }
