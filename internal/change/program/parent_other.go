//go:build !linux

package program

import "syscall"

// endWithParent does nothing here. A program that outlives kubedry has lost its cluster, and fails.
func endWithParent(*syscall.SysProcAttr) {}
