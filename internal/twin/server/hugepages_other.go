//go:build !linux

package server

// useHugePages does nothing, since only Linux has transparent huge pages.
func useHugePages() {}
