// Package charttest serves Helm charts on loopback, for tests.
package charttest

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	memoryregistry "github.com/google/go-containerregistry/pkg/registry"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/registry"
	repo "helm.sh/helm/v4/pkg/repo/v1"
)

// Server has each of its charts in an HTTP repository, and in an OCI registry.
type Server struct {
	*httptest.Server
	// OCI is the address below which the registry has the charts. URL is that of the HTTP repository.
	OCI string
}

// Serve packages the charts in some directories into dir, and serves them until Close.
func Serve(dir string, charts ...string) (*Server, error) {
	mux := http.NewServeMux()
	mux.Handle("/v2/", memoryregistry.New(memoryregistry.Logger(log.New(io.Discard, "", 0))))
	mux.Handle("/", http.FileServer(http.Dir(dir)))
	s := &Server{Server: httptest.NewServer(mux)}
	s.OCI = strings.Replace(s.URL, "http://", "oci://", 1) + "/charts"
	for _, chart := range charts {
		if err := s.add(dir, chart); err != nil {
			s.Close()
			return nil, err
		}
	}
	index, err := repo.IndexDirectory(dir, "")
	if err == nil {
		index.SortEntries()
		err = index.WriteFile(filepath.Join(dir, "index.yaml"), 0o600)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) add(dir, chart string) error {
	loaded, err := loader.LoadDir(chart)
	if err != nil {
		return err
	}
	path, err := chartutil.Save(loaded, dir)
	if err != nil {
		return err
	}
	packaged, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	client, err := registry.NewClient(registry.ClientOptPlainHTTP(), registry.ClientOptWriter(io.Discard),
		registry.ClientOptCredentialsFile(filepath.Join(dir, "no-credentials.json")))
	if err != nil {
		return err
	}
	_, err = client.Push(packaged, strings.TrimPrefix(s.OCI, "oci://")+"/"+loaded.Name()+":"+loaded.Metadata.Version)
	return err
}
