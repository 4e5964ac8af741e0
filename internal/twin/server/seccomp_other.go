//go:build !linux

package server

import "errors"

// forbidConnections needs Linux. Elsewhere a twin relies on its dialers, which package controlplane replaces.
func forbidConnections() error { return errors.ErrUnsupported }
