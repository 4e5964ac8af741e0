package runner

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	volumeutil "k8s.io/kubernetes/pkg/volume/util"
)

// volumeName is made of the index alone. A copy's names have not been validated, and must not become paths.
func volumeName(index int) string { return "volume-" + strconv.Itoa(index) }

func (p *program) volumeDir(index int) string { return filepath.Join(p.dir, volumeName(index)) }

// writeVolumes writes the projected volumes with the kubelet's own writer, so that a program which watches its files
// sees each update as it would in a pod.
func (p *program) writeVolumes(volumes []Volume) error {
	for i, volume := range volumes {
		if err := os.MkdirAll(p.volumeDir(i), 0o755); err != nil {
			return err
		}
		if !volume.Projected {
			continue
		}
		writer, err := volumeutil.NewAtomicWriter(p.volumeDir(i), p.spec.Workload.String())
		if err != nil {
			return err
		}
		payload := map[string]volumeutil.FileProjection{}
		for name, file := range volume.Files {
			// The files have one owner here, where a pod's fsGroup would give the program its access.
			payload[name] = volumeutil.FileProjection{Data: file.Data, Mode: file.Mode&0o777 | 0o400}
		}
		if err := writer.Write(payload, nil); err != nil {
			return err
		}
	}
	return nil
}

// sourceOf returns the file or directory of this machine that a mount shows. As a kubelet does, it makes a directory
// for a subPath that does not exist.
func (p *program) sourceOf(mount Mount) (string, error) {
	if mount.SubPath != "" && !filepath.IsLocal(mount.SubPath) {
		return "", fmt.Errorf("the subPath %q leads out of its volume", mount.SubPath)
	}
	path := filepath.Join(p.volumeDir(mount.Volume), mount.SubPath)
	source, err := filepath.EvalSymlinks(path) // the only links are those of the kubelet's writer
	if errors.Is(err, fs.ErrNotExist) {
		return path, os.MkdirAll(path, 0o755)
	}
	return source, err
}
