package shell

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// evalTestExpr evaluates the expression between [[ and ]].
func (sh *shell) evalTestExpr(expr syntax.TestExpr) bool {
	word := func(operand syntax.TestExpr) string { return sh.literal(operand.(*syntax.Word)) }
	var args []string
	switch e := expr.(type) {
	case *syntax.ParenTest:
		return sh.evalTestExpr(e.X)
	case *syntax.UnaryTest:
		if e.Op == syntax.TsNot {
			return !sh.evalTestExpr(e.X)
		}
		args = []string{e.Op.String(), word(e.X)}
	case *syntax.BinaryTest:
		switch e.Op {
		case syntax.AndTest:
			return sh.evalTestExpr(e.X) && sh.evalTestExpr(e.Y)
		case syntax.OrTest:
			return sh.evalTestExpr(e.X) || sh.evalTestExpr(e.Y)
		case syntax.TsMatch, syntax.TsMatchShort, syntax.TsNoMatch:
			return sh.matches(word(e.X), e.Y.(*syntax.Word)) != (e.Op == syntax.TsNoMatch)
		}
		args = []string{word(e.X), e.Op.String(), word(e.Y)}
	default:
		args = []string{word(e)}
	}
	yes, err := evalTest(sh.p, args)
	sh.abortOnError(err)
	return yes
}

// Test implements the programs test and [.
func Test(p *Process) error {
	args := p.Args[1:]
	if path.Base(p.Args[0]) == "[" {
		if len(args) == 0 || args[len(args)-1] != "]" {
			p.Fail(errors.New("missing ]"))
			return ExitStatus(statusUsage)
		}
		args = args[:len(args)-1]
	}
	yes, err := evalTest(p, args)
	if p.Fail(err) != 0 {
		return ExitStatus(statusUsage)
	}
	return StatusError(statusOf(yes))
}

// evalTest evaluates the arguments of test. Parentheses are not supported.
func evalTest(p *Process, args []string) (bool, error) {
	if len(args) == 3 {
		if yes, known, err := compare(args[0], args[1], args[2]); known {
			return yes, err
		}
	}
	for _, operator := range []string{"-o", "-a"} {
		if i := slices.Index(args, operator); i > 0 && i < len(args)-1 && !slices.Contains(args, "(") {
			left, leftErr := evalTest(p, args[:i])
			right, rightErr := evalTest(p, args[i+1:])
			err := firstError(leftErr, rightErr)
			if operator == "-o" {
				return left || right, err
			}
			return left && right, err
		}
	}
	switch {
	case len(args) < 2:
		return len(args) == 1 && args[0] != "", nil
	case args[0] == "!":
		yes, err := evalTest(p, args[1:])
		return !yes, err
	case len(args) == 2 && len(args[0]) == 2 && args[0][0] == '-':
		return evalUnaryTest(p, args[0][1], args[1])
	case len(args) == 2:
		return false, fmt.Errorf("%s: unknown operand", args[1])
	}
	return false, p.Unsupported("this condition")
}

// compare evaluates a binary operator of test. It returns false for known if operator is none.
func compare(left, operator, right string) (yes, known bool, err error) {
	order := strings.Compare(left, right)
	if strings.HasPrefix(operator, "-") {
		a, aErr := numberArg([]string{strings.TrimSpace(left)}, 0)
		b, bErr := numberArg([]string{strings.TrimSpace(right)}, 0)
		order = cmp.Compare(a, b)
		err = firstError(aErr, bErr)
	}
	yes, known = map[string]bool{
		"=": order == 0, "==": order == 0, "!=": order != 0, "<": order < 0, ">": order > 0,
		"-eq": order == 0, "-ne": order != 0, "-lt": order < 0, "-le": order <= 0, "-gt": order > 0, "-ge": order >= 0,
	}[operator]
	return yes, known, err
}

// firstError returns a if it is an error, and otherwise b. A shell prints one error where errors.Join would give two.
func firstError(a, b error) error {
	if a != nil {
		return a
	}
	return b
}

// evalUnaryTest evaluates an operator of test that has one operand, such as -f, given its letter.
func evalUnaryTest(p *Process, letter byte, operand string) (bool, error) {
	switch letter {
	case 'n', 'z':
		return (operand == "") == (letter == 'z'), nil
	case 't':
		_, terminal := p.stdio.In.(*Terminal)
		return terminal, nil
	case 'w':
		return p.Files.Writable(operand) == nil, nil
	case 'e', 'r', 'f', 'd', 's', 'x':
		info, err := p.Files.Stat(operand)
		return err == nil && passesFileTest(info, letter), nil
	}
	return false, p.Unsupported("this condition")
}

// passesFileTest evaluates an operator of test for a file that exists.
func passesFileTest(info fs.FileInfo, letter byte) bool {
	switch letter {
	case 'f':
		return !info.IsDir()
	case 'd':
		return info.IsDir()
	case 's':
		return info.Size() > 0
	case 'x':
		return info.Mode()&0o111 != 0
	}
	return true
}
