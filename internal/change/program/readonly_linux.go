package program

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// allSeals forbids every change to a file in memory, and to its seals.
const allSeals = unix.F_SEAL_WRITE | unix.F_SEAL_SHRINK | unix.F_SEAL_GROW | unix.F_SEAL_SEAL

// ReadOnlyFile returns the path of a sealed file in memory that holds data. Not even root can change or replace it.
// A tool such as `aws eks update-kubeconfig` could otherwise put a real cluster in the twin's place.
func ReadOnlyFile(_ string, data []byte) (path string, release func(), err error) {
	fd, err := unix.MemfdCreate("kubedry", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return "", nil, err
	}
	file := os.NewFile(uintptr(fd), "kubedry")
	_, writeErr := file.Write(data)
	_, sealErr := unix.FcntlInt(file.Fd(), unix.F_ADD_SEALS, allSeals)
	chmodErr := file.Chmod(0o400)
	pid, pidErr := os.Readlink("/proc/self")
	if err := errors.Join(writeErr, sealErr, chmodErr, pidErr); err != nil {
		return "", nil, errors.Join(err, file.Close())
	}
	return fmt.Sprintf("/proc/%s/fd/%d", pid, fd), func() { _ = file.Close() }, nil
}
