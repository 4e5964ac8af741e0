package e2e

import (
	"io"
	"log"
	"net/http/httptest"
	"strings"

	imagename "github.com/google/go-containerregistry/pkg/name"
	ociregistry "github.com/google/go-containerregistry/pkg/registry"
	ociv1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/rogpeppe/go-internal/testscript"
)

// registry NAME=PLATFORM,USER... serves those images on loopback, at $REGISTRY, and lets kubedry ask.
func serveRegistry(ts *testscript.TestScript, _ bool, args []string) {
	server := httptest.NewServer(ociregistry.New(ociregistry.Logger(log.New(io.Discard, "", 0))))
	ts.Defer(server.Close)
	host := server.Listener.Addr().String()
	for _, arg := range args {
		name, rest, _ := strings.Cut(arg, "=")
		platform, user, _ := strings.Cut(rest, ",")
		system, architecture, _ := strings.Cut(platform, "/")
		config := &ociv1.ConfigFile{OS: system, Architecture: architecture, Config: ociv1.Config{User: user}}
		image, err := mutate.ConfigFile(empty.Image, config)
		ts.Check(err)
		ref, err := imagename.ParseReference(host + "/" + name)
		ts.Check(err)
		ts.Check(remote.Write(ref, image))
	}
	ts.Setenv("REGISTRY", host)
	ts.Setenv("KUBEDRY_OFFLINE", "")
}
