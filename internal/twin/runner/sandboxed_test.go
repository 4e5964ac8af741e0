package runner

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	ociv1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/imagecache"
	"github.com/kubedry/kubedry/internal/twin/sandbox"
)

// The test binary is also the program of an image, at programPath.
const (
	testImage   = "example.test/program:1"
	programPath = "/program"
)

func TestMain(m *testing.M) {
	switch {
	case sandbox.IsHelper():
		os.Exit(sandbox.HelperMain())
	case os.Args[0] == programPath:
		runSteps(os.Args[1:])
	default:
		m.Run()
	}
}

// runSteps does each "get URL", "write FILE" and "serve FILE", and prints what comes of it.
func runSteps(steps []string) {
	for _, step := range steps {
		switch verb, argument, _ := strings.Cut(step, " "); verb {
		case "get":
			response, err := http.Get(argument)
			if err != nil {
				fmt.Println(argument, "fails")
				continue
			}
			body, _ := io.ReadAll(response.Body)
			fmt.Println(argument, "says", string(body))
		case "write":
			fmt.Println(os.WriteFile(argument, []byte("from the init container"), 0o600))
		case "serve":
			page := func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, argument) }
			fmt.Println(http.ListenAndServe(":8080", http.HandlerFunc(page)))
		}
	}
}

// imageFile returns the path of an image with the test binary. It skips the test if that cannot be run.
func imageFile(t *testing.T) string {
	t.Helper()
	if err := sandbox.Check(t.Context()); err != nil {
		t.Skip(err)
	}
	program, err := os.ReadFile("/proc/self/exe")
	must(t, err)
	if binary, _ := elf.NewFile(bytes.NewReader(program)); binary.Section(".interp") != nil {
		t.Skip("the test binary is the image's program, so it must be built with CGO_ENABLED=0")
	}
	var layer bytes.Buffer
	files := tar.NewWriter(&layer)
	must(t, files.WriteHeader(&tar.Header{Name: programPath[1:], Mode: 0o755, Size: int64(len(program))}))
	_, err = files.Write(program)
	must(t, errors.Join(err, files.Close()))
	config := ociv1.Config{Entrypoint: []string{programPath}}
	configFile := &ociv1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, Config: config}
	image, err := mutate.ConfigFile(empty.Image, configFile)
	must(t, err)
	image, err = mutate.AppendLayers(image, static.NewLayer(layer.Bytes(), types.DockerUncompressedLayer))
	must(t, err)
	path := filepath.Join(t.TempDir(), "image.tar")
	must(t, tarball.WriteToFile(path, name.MustParseReference(testImage), image))
	return path
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sandboxedSpec has an address from a range for documentation, as all addresses in these tests do.
func sandboxedSpec(id ID, steps ...string) Spec {
	return Spec{
		ID: id, Workload: kube.KindDeployment.Named("ops", fmt.Sprint("operator-", id)), Hostname: "pod",
		IPs:      []netip.Addr{netip.AddrFrom4([4]byte{198, 51, 100, byte(id)})},
		Main:     Container{Image: testImage, Args: steps},
		Patience: time.Minute,
	}
}

func TestASandboxReachesOnlyTheAPIAndOtherPrograms(t *testing.T) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "the API")
	}))
	defer api.Close()
	f := newFixture(t, api.Listener.Addr().String(), map[string]string{testImage: imageFile(t)})

	server := sandboxedSpec(1, "serve /shared/page")
	server.Volumes = []Volume{{}}
	server.Main.Mounts = []Mount{{Path: "/shared"}}
	server.Init = []Container{{Image: testImage, Args: []string{"write /out/page"}, Mounts: []Mount{{Path: "/out"}}}}
	f.start(server)
	probe := Call{ID: 1, Port: 8080, URL: "http://localhost/", Timeout: time.Minute, IsProbe: true}
	if answer := f.Call(t.Context(), probe); string(answer.Body) != "from the init container" {
		t.Fatalf("a probe of a program that is starting got %+v", answer)
	}

	at := func(address string) []netip.AddrPort { return []netip.AddrPort{netip.MustParseAddrPort(address)} }
	f.SetNetwork(Network{
		API: Service{
			Namespace: "default", Name: "kubernetes", Domain: "cluster.local", Addresses: at("203.0.113.1:80"),
		},
		Services: []Service{{
			Namespace: "ops", Name: "peer", Domain: "cluster.local", Addresses: at("203.0.113.2:80"),
			Routes: []Route{{ID: 1, Port: 8080}},
		}},
	})
	_, apiPort, _ := net.SplitHostPort(f.options.API)
	f.start(sandboxedSpec(2, "get http://kubernetes.default.svc", "get http://peer", "get http://db.shop",
		"get http://203.0.113.2:81", "get http://127.0.0.1:"+apiPort))
	f.await("it ends", func() bool { return f.exits[2] != nil })
	want := "http://kubernetes.default.svc says the API\nhttp://peer says from the init container\n" +
		"http://db.shop fails\nhttp://203.0.113.2:81 fails\nhttp://127.0.0.1:" + apiPort + " fails\n"
	if f.output[2] != want {
		t.Errorf("got:\n%swant:\n%s", f.output[2], want)
	}
	slices.Sort(f.unanswered[2])
	if got := slices.Compact(f.unanswered[2]); !slices.Equal(got, []string{"203.0.113.2:81", "db.shop"}) {
		t.Errorf("it is said to have tried %q in vain", got)
	}
}

func TestThePodOverrulesTheImagesCommand(t *testing.T) {
	image := &imagecache.Image{Entrypoint: []string{"entrypoint"}, Cmd: []string{"cmd"}}
	for want, c := range map[string]Container{
		"entrypoint cmd":  {},
		"entrypoint args": {Args: []string{"args"}},
		"command":         {Command: []string{"command"}},
		"command args":    {Command: []string{"command"}, Args: []string{"args"}},
	} {
		if got := strings.Join(commandOf(c, image), " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
