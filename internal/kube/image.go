package kube

import "github.com/distribution/reference"

// QualifiedImage returns an image's name as containerd reports it.
func QualifiedImage(image string) string {
	if named, err := reference.ParseDockerRef(image); err == nil {
		return named.String()
	}
	return image
}
