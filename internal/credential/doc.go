// Package credential finds passwords, tokens and keys in objects and in text, and masks them.
//
// It knows a credential in four ways:
//
//   - by the name that it is given (names.go, assignments.go);
//   - by its place in a URL or a command (urls.go, patterns.go);
//   - by its shape (patterns.go);
//   - because the same value has been seen before (known.go).
//
// docs/credentials.md has the rules for users.
//
// The package is at the lowest level. It makes no request, opens no file, and imports nothing else of kubedry.
package credential
