package server

import (
	"os"
	"runtime/pprof"
)

// profileVariable names a directory in which each twin leaves a CPU profile.
const profileVariable = "KUBEDRY_PROFILE"

// startProfile must be called outside the clock, whose time the profile's writer would never see pass.
func startProfile() error {
	dir := os.Getenv(profileVariable)
	if dir == "" {
		return nil
	}
	file, err := os.CreateTemp(dir, "twin-*.pprof")
	if err != nil {
		return err
	}
	return pprof.StartCPUProfile(file)
}
