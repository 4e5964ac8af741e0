package upgradecheck

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"io/fs"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// Source reads Go files, and parses each only once.
type Source struct {
	files  fs.FS
	parsed map[string]*goFile
}

// NewSource returns a Source for the Go files in files.
func NewSource(files fs.FS) *Source { return &Source{files: files, parsed: map[string]*goFile{}} }

type goFile struct {
	text   []byte
	syntax *ast.File
	// strings has the values of the file's string literals.
	strings []string
}

func (s *Source) parse(path string) (*goFile, error) {
	if file, ok := s.parsed[path]; ok {
		return file, nil
	}
	text, err := fs.ReadFile(s.files, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist", path)
	}
	if err != nil {
		return nil, err
	}
	syntax, err := parser.ParseFile(token.NewFileSet(), path, text, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	s.parsed[path] = &goFile{text: text, syntax: syntax, strings: stringsIn(syntax)}
	return s.parsed[path], nil
}

// Quotes reports whether message is part of a string in the file at path. Comments do not count.
func (s *Source) Quotes(path, message string) (bool, error) {
	file, err := s.parse(path)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(file.strings, func(text string) bool { return strings.Contains(text, message) }), nil
}

// FileWithString returns the first Go file in dir, other than a test, that has text as a whole string.
func (s *Source) FileWithString(dir, text string) (string, error) {
	paths, err := fs.Glob(s.files, dir+"/*.go")
	if err != nil {
		return "", err
	}
	for _, path := range paths {
		file, err := s.parse(path)
		if err != nil {
			return "", err
		}
		if !strings.HasSuffix(path, "_test.go") && slices.Contains(file.strings, text) {
			return path, nil
		}
	}
	return "", fmt.Errorf("no file in %s has the string %q", dir, text)
}

// stringsIn returns the strings of a file. Literals that are joined by + count as one string.
func stringsIn(file *ast.File) []string {
	var found []string
	ast.Inspect(file, func(node ast.Node) bool {
		text, isString := stringValue(node)
		if isString {
			found = append(found, text)
		}
		return !isString
	})
	return found
}

func stringValue(node ast.Node) (string, bool) {
	switch node := node.(type) {
	case *ast.BasicLit:
		text, err := strconv.Unquote(node.Value)
		return text, node.Kind == token.STRING && err == nil
	case *ast.BinaryExpr:
		left, leftIsString := stringValue(node.X)
		right, rightIsString := stringValue(node.Y)
		return left + right, node.Op == token.ADD && leftIsString && rightIsString
	}
	return "", false
}

// Hash returns a hash of the declaration of symbol in the file at path. It ignores comments and formatting.
func (s *Source) Hash(path, symbol string) (string, error) {
	file, err := s.parse(path)
	if err != nil {
		return "", err
	}
	declaration := findDeclaration(file.syntax, symbol)
	if declaration == nil {
		return "", fmt.Errorf("%s does not declare %s", path, symbol)
	}
	start := file.syntax.FileStart
	code := file.text[declaration.Pos()-start : declaration.End()-start]
	sum := sha256.Sum256([]byte(strings.Join(tokensOf(code), " ")))
	return hex.EncodeToString(sum[:4]), nil
}

// findDeclaration returns the function, method, type, variable or constant of that name, or nil.
func findDeclaration(file *ast.File, symbol string) ast.Node {
	for _, declaration := range file.Decls {
		switch declaration := declaration.(type) {
		case *ast.FuncDecl:
			if functionName(declaration) == symbol {
				return declaration
			}
		case *ast.GenDecl:
			for _, spec := range declaration.Specs {
				if declares(spec, symbol) {
					return spec
				}
			}
		}
	}
	return nil
}

// functionName returns the name of a function, or Type.Method for a method.
func functionName(function *ast.FuncDecl) string {
	if function.Recv == nil {
		return function.Name.Name
	}
	// The receiver's type may be a pointer and have type parameters. Its name is its first identifier.
	for node := range ast.Preorder(function.Recv.List[0].Type) {
		if name, ok := node.(*ast.Ident); ok {
			return name.Name + "." + function.Name.Name
		}
	}
	return function.Name.Name
}

func declares(spec ast.Spec, symbol string) bool {
	switch spec := spec.(type) {
	case *ast.TypeSpec:
		return spec.Name.Name == symbol
	case *ast.ValueSpec:
		return slices.ContainsFunc(spec.Names, func(name *ast.Ident) bool { return name.Name == symbol })
	}
	return false
}

// tokensOf returns the tokens of code.
// It leaves out a comma or a semicolon before a closing bracket, which comes and goes with a line break.
func tokensOf(code []byte) []string {
	var tokens []string
	for kind, text := range scan(code, 0) {
		isClosing := kind == token.RPAREN || kind == token.RBRACE || kind == token.RBRACK
		if last := len(tokens) - 1; isClosing && (tokens[last] == "," || tokens[last] == ";") {
			tokens = tokens[:last]
		}
		if !kind.IsLiteral() {
			text = kind.String()
		}
		tokens = append(tokens, text)
	}
	return tokens
}

// scan yields the kind and the text of each token in code.
func scan(code []byte, mode scanner.Mode) iter.Seq2[token.Token, string] {
	return func(yield func(token.Token, string) bool) {
		var s scanner.Scanner
		s.Init(token.NewFileSet().AddFile("", -1, len(code)), code, nil, mode)
		for {
			_, kind, text := s.Scan()
			if kind == token.EOF || !yield(kind, text) {
				return
			}
		}
	}
}
