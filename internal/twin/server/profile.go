package server

import (
	"errors"
	"os"
	"path/filepath"
	"runtime/pprof"
	"strconv"
)

// profileVariable names a directory in which each twin leaves a profile of its CPU time, and one of its heap.
const profileVariable = "KUBEDRY_PROFILE"

func createProfile(kind string) (*os.File, error) {
	return os.Create(filepath.Join(os.Getenv(profileVariable), "twin-"+strconv.Itoa(os.Getpid())+"."+kind))
}

// startProfile must be called outside the clock, whose time the profile's writer would never see pass.
func startProfile() error {
	if os.Getenv(profileVariable) == "" {
		return nil
	}
	file, err := createProfile("cpu")
	if err != nil {
		return err
	}
	return pprof.StartCPUProfile(file)
}

func stopProfile() {
	if os.Getenv(profileVariable) == "" {
		return
	}
	pprof.StopCPUProfile()
	if file, err := createProfile("heap"); err == nil {
		_ = errors.Join(pprof.WriteHeapProfile(file), file.Close()) // the job's result matters more
	}
}
