package e2e

import (
	"archive/tar"
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	imagename "github.com/google/go-containerregistry/pkg/name"
	ociv1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/rogpeppe/go-internal/testscript"
	certutil "k8s.io/client-go/util/cert"
)

// operator-files [REGISTRY] writes what it takes to run ./testoperator into the script's directory:
//
//   - operator.yaml installs version v1, with a new certificate.
//   - operator-v1.tar and operator-v2.tar are its images, $OPERATOR_V1 and $OPERATOR_V2, as "docker save" has them.
//   - cache-operator is the program.
//
// The images are named for example.test, or else for REGISTRY, to which they are then also pushed.
func operatorFiles(ts *testscript.TestScript, _ bool, args []string) {
	registry, push := "example.test", len(args) > 0
	if push {
		registry = args[0]
	}
	built, err := buildOperator()
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs("cache-operator"), built.program, 0o700))
	for _, version := range []string{"v1", "v2"} {
		tag, err := imagename.NewTag(registry + "/cache-operator:" + version)
		ts.Check(err)
		image, err := operatorImage(built.layer, version)
		ts.Check(err)
		ts.Check(tarball.WriteToFile(ts.MkAbs("operator-"+version+".tar"), tag, image))
		if push {
			ts.Check(remote.Write(tag, image))
		}
		ts.Setenv("OPERATOR_"+strings.ToUpper(version), tag.String())
	}
	manifests, err := operatorManifests(ts.Getenv("OPERATOR_V1"))
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs("operator.yaml"), []byte(manifests), 0o600))
}

// builtOperator is the operator's program, and a layer that has it as /manager.
type builtOperator struct {
	program []byte
	layer   ociv1.Layer
}

// buildOperator builds the operator when the first script asks for it.
var buildOperator = sync.OnceValues(func() (builtOperator, error) {
	dir, err := os.MkdirTemp("", "testoperator")
	if err != nil {
		return builtOperator{}, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", dir, "./testoperator")
	build.Env = append(os.Environ(), "CGO_ENABLED=0") // the image has no C library
	if output, err := build.CombinedOutput(); err != nil {
		return builtOperator{}, fmt.Errorf("building the operator: %w\n%s", err, output)
	}
	program, err := os.ReadFile(filepath.Join(dir, "testoperator"))
	if err != nil {
		return builtOperator{}, err
	}
	layer, err := layerWithProgram("manager", program)
	return builtOperator{program, layer}, err
})

func layerWithProgram(name string, program []byte) (ociv1.Layer, error) {
	var archive bytes.Buffer
	files := tar.NewWriter(&archive)
	if err := files.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(program))}); err != nil {
		return nil, err
	}
	_, err := files.Write(program)
	if err := errors.Join(err, files.Close()); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithCompressedCaching)
}

// operatorImage returns an image of the operator. Its version is in its config, so all versions share their layer.
func operatorImage(layer ociv1.Layer, version string) (ociv1.Image, error) {
	base, err := mutate.ConfigFile(empty.Image, &ociv1.ConfigFile{
		OS:           runtime.GOOS,
		Architecture: runtime.GOARCH,
		RootFS:       ociv1.RootFS{Type: "layers"},
		Config: ociv1.Config{
			User:       "65532:65532",
			Entrypoint: []string{"/manager"},
			Env:        []string{"OPERATOR_VERSION=" + version},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

// operatorManifests returns the files of testdata/operator as one, with an image and a new certificate filled in.
func operatorManifests(image string) (string, error) {
	chain, key, err := certutil.GenerateSelfSignedCertKey("cache-operator.cache-system.svc", nil, nil)
	if err != nil {
		return "", err
	}
	// The chain is the serving certificate, and then that of its CA.
	authority := chain[bytes.LastIndex(chain, []byte("-----BEGIN")):]
	encode := base64.StdEncoding.EncodeToString
	values := strings.NewReplacer(
		"${IMAGE}", image, "${CERTIFICATE}", encode(chain), "${KEY}", encode(key), "${CA_BUNDLE}", encode(authority))
	var documents []string
	for _, name := range []string{"crd.yaml", "manager.yaml", "rbac.yaml", "webhooks.yaml"} {
		text, err := os.ReadFile(filepath.Join("testdata/operator", name))
		if err != nil {
			return "", err
		}
		documents = append(documents, values.Replace(string(text)))
	}
	return strings.Join(documents, "---\n"), nil
}
