// Package chart gets Helm charts from a repository's files and from chart repositories, and renders them with Helm's
// own code. It asks no cluster, and writes nothing to the user's Helm directories.
package chart

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	helmcli "helm.sh/helm/v4/pkg/cli"
	"helm.sh/helm/v4/pkg/getter"
	"helm.sh/helm/v4/pkg/registry"
	repo "helm.sh/helm/v4/pkg/repo/v1"
	"oras.land/oras-go/v2/errdef"

	"github.com/kubedry/kubedry/internal/change/gitops"
)

const fetchTimeout = 2 * time.Minute

// Address names a chart in a chart repository.
type Address struct {
	// Repository starts with http://, https:// or oci://.
	Repository string
	// Name may be empty for an OCI repository that is the chart's own.
	Name string
	// Version is a version or a range. An OCI repository also takes any tag, and a digest. Empty means the latest.
	Version string
	// PlainHTTP is set for an OCI registry that has no TLS.
	PlainHTTP bool
}

// Fetcher downloads each chart and each index once. It logs in as the user's helm would.
// It is safe for concurrent use.
type Fetcher struct {
	// Offline keeps it from asking any server that is not on loopback.
	Offline bool
	// Dir is a temporary directory for indexes.
	Dir string

	mu      sync.Mutex
	indexes map[string]func() (*repo.IndexFile, error)
	charts  map[Address]func() (gitops.Chart, error)
}

// Fetch returns a chart. The error is a gitops.UnavailableError unless the repository has said that it lacks the chart.
func (f *Fetcher) Fetch(address Address) (gitops.Chart, error) {
	return once(&f.mu, &f.charts, address, func() (gitops.Chart, error) {
		download := f.fromHTTP
		if registry.IsOCI(address.Repository) {
			download = f.fromOCI
		}
		packaged, err := download(address)
		if err != nil {
			return nil, err
		}
		return archive.LoadArchiveFiles(bytes.NewReader(packaged))
	})
}

// once returns the result of get, which it calls only the first time that it is given a key.
func once[K comparable, V any](
	mu *sync.Mutex, results *map[K]func() (V, error), key K, get func() (V, error),
) (V, error) {
	mu.Lock()
	if *results == nil {
		*results = map[K]func() (V, error){}
	}
	if (*results)[key] == nil {
		(*results)[key] = sync.OnceValues(get)
	}
	result := (*results)[key]
	mu.Unlock()
	return result()
}

// CheckReachable refuses an address that may not be asked.
func (f *Fetcher) CheckReachable(address string) error {
	if f.Offline && !isOnLoopback(address) {
		return gitops.Unavailable("%s is not asked while kubedry is offline", address)
	}
	return nil
}

func isOnLoopback(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && (parsed.Hostname() == "localhost" || net.ParseIP(parsed.Hostname()).IsLoopback())
}

func (f *Fetcher) fromHTTP(address Address) ([]byte, error) {
	entry := usersEntryFor(address.Repository)
	index, err := once(&f.mu, &f.indexes, entry.URL, func() (*repo.IndexFile, error) { return f.index(entry) })
	if err != nil {
		return nil, err
	}
	version, err := index.Get(address.Name, address.Version)
	if err != nil || len(version.URLs) == 0 {
		return nil, fmt.Errorf("%s has no chart %s", entry.URL, strings.TrimSpace(address.Name+" "+address.Version))
	}
	location, err := repo.ResolveReferenceURL(entry.URL, version.URLs[0])
	if err != nil {
		return nil, err
	}
	if registry.IsOCI(location) {
		return f.pull(location, false)
	}
	if err := f.CheckReachable(location); err != nil {
		return nil, err
	}
	client, err := getter.NewHTTPGetter(
		getter.WithURL(entry.URL), // the password goes to no other host
		getter.WithBasicAuth(entry.Username, entry.Password),
		getter.WithPassCredentialsAll(entry.PassCredentialsAll),
		getter.WithTLSClientConfig(entry.CertFile, entry.KeyFile, entry.CAFile),
		getter.WithInsecureSkipVerifyTLS(entry.InsecureSkipTLSVerify),
		getter.WithTimeout(fetchTimeout),
	)
	if err != nil {
		return nil, err
	}
	packaged, err := client.Get(location)
	if err != nil {
		return nil, gitops.Unavailable("the chart %s cannot be downloaded: %v", address.Name, err)
	}
	return packaged.Bytes(), nil
}

// usersEntryFor returns what helm repo add has stored of a repository, which is named by its address or as @NAME.
// For any other repository it returns an entry with only the address.
func usersEntryFor(repository string) repo.Entry {
	repository = strings.TrimSuffix(repository, "/")
	added, _ := repo.LoadFile(helmcli.New().RepositoryConfig) // most users of a pipeline have no such file
	for _, entry := range added.Repositories {
		isAlias := repository == "@"+entry.Name || repository == "alias:"+entry.Name
		if isAlias || strings.TrimSuffix(entry.URL, "/") == repository {
			return *entry
		}
	}
	return repo.Entry{URL: repository}
}

func (f *Fetcher) index(entry repo.Entry) (*repo.IndexFile, error) {
	if err := f.CheckReachable(entry.URL); err != nil {
		return nil, err
	}
	entry.Name = url.PathEscape(entry.URL) // this names its file
	var index *repo.IndexFile
	var path string
	repository, err := repo.NewChartRepository(&entry, getter.Getters(getter.WithTimeout(fetchTimeout)))
	if err == nil {
		repository.CachePath = f.Dir
		path, err = repository.DownloadIndexFile()
	}
	if err == nil {
		index, err = repo.LoadIndexFile(path)
	}
	if err != nil {
		return nil, gitops.Unavailable("the chart repository %s cannot be read: %v", entry.URL, err)
	}
	return index, nil
}

func (f *Fetcher) fromOCI(address Address) ([]byte, error) {
	location := strings.TrimSuffix(strings.TrimSuffix(address.Repository, "/")+"/"+address.Name, "/")
	if strings.Contains(address.Version, ":") {
		return f.pull(location+"@"+address.Version, address.PlainHTTP)
	}
	tag := address.Version
	if isRange := tag == "" || strings.ContainsAny(tag, "*^~<>=|, ") || strings.HasSuffix(tag, ".x"); isRange {
		client, err := f.registryClient(location, address.PlainHTTP)
		if err != nil {
			return nil, err
		}
		tags, err := client.Tags(strings.TrimPrefix(location, "oci://"))
		if err != nil {
			return nil, gitops.Unavailable("the versions of %s cannot be listed: %v", location, err)
		}
		if tag, err = registry.GetTagMatchingVersionOrConstraint(tags, address.Version); err != nil {
			return nil, fmt.Errorf("%s: %w", location, err)
		}
	}
	return f.pull(location+":"+tag, address.PlainHTTP)
}

func (f *Fetcher) pull(reference string, plainHTTP bool) ([]byte, error) {
	client, err := f.registryClient(reference, plainHTTP)
	if err != nil {
		return nil, err
	}
	pulled, err := client.Pull(strings.TrimPrefix(reference, "oci://"))
	switch {
	case errors.Is(err, errdef.ErrNotFound):
		return nil, fmt.Errorf("the registry has no chart %s", reference)
	case err != nil:
		return nil, gitops.Unavailable("the chart %s cannot be pulled: %v", reference, err)
	}
	return pulled.Chart.Data, nil
}

func (f *Fetcher) registryClient(location string, plainHTTP bool) (*registry.Client, error) {
	if err := f.CheckReachable(location); err != nil {
		return nil, err
	}
	options := []registry.ClientOption{
		registry.ClientOptWriter(io.Discard),
		registry.ClientOptCredentialsFile(helmcli.New().RegistryConfig),
		registry.ClientOptHTTPClient(&http.Client{Timeout: fetchTimeout}),
	}
	if plainHTTP || isOnLoopback(location) {
		options = append(options, registry.ClientOptPlainHTTP())
	}
	return registry.NewClient(options...)
}
