package program

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// readOnlyFile returns the path of a file with data that not even root can change
// or replace: a sealed file in memory. Tools such as aws eks update-kubeconfig
// would otherwise put a real cluster in the twin's place.
func readOnlyFile(_ string, data []byte) (path string, release func(), err error) {
	fd, err := unix.MemfdCreate("kubeconfig", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return "", nil, err
	}
	file := os.NewFile(uintptr(fd), "kubeconfig")
	_, written := file.Write(data)
	_, sealed := unix.FcntlInt(file.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_WRITE|unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_SEAL)
	self, found := os.Readlink("/proc/self")
	if err := errors.Join(written, sealed, found, file.Chmod(0o400)); err != nil {
		return "", nil, errors.Join(err, file.Close())
	}
	return fmt.Sprintf("/proc/%s/fd/%d", self, fd), func() { _ = file.Close() }, nil
}
