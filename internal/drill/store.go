package drill

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/statedir"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// The versions of the files that this release writes. A drill of format 1 has no Server and no Baseline.
const (
	drillFormat  = 2
	scoresFormat = 1
)

// storedDrill is the running drill as it is kept between commands.
// It has the answers, and may have the values of Secrets.
type storedDrill struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
	// Lab is the name of the drill's lab. PID tells that lab from a later one of the same name.
	Lab string `json:"lab,omitempty"`
	PID int    `json:"pid,omitempty"`
	// Context is set, in place of Lab, for a drill on a real cluster.
	Context string `json:"context,omitempty"`
	// Server is the URL of the cluster's API.
	Server string `json:"server,omitempty"`
	Image  string `json:"image"`
	// Started is when the symptoms showed, by the wall clock. It is zero until then.
	Started time.Time `json:"started,omitzero"`
	// Since is that moment by the cluster's clock. Only later requests are the learner's.
	Since    time.Time `json:"since,omitzero"`
	AuditLog string    `json:"auditLog,omitempty"`
	// Random is set if the user named none of the faults.
	Random bool `json:"random,omitempty"`

	// Baseline is the cluster before the faults.
	Baseline *baseline `json:"baseline,omitempty"`
	// Application has the application's objects, and those of its checks that passed before the faults.
	Application *fault.Injection `json:"application,omitempty"`
	// Faults has the faults in the order in which they are injected.
	Faults []*fault.Injection `json:"faults,omitempty"`
	// Hints has the hints that were given.
	Hints []fault.Hint `json:"hints,omitempty"`
	// Checks counts the runs of the command check.
	Checks int `json:"checks,omitempty"`
}

// UnmarshalJSON also completes the references to objects, which may be stored without their API group.
func (d *storedDrill) UnmarshalJSON(data []byte) error {
	type withoutMethods storedDrill
	if err := json.Unmarshal(data, (*withoutMethods)(d)); err != nil {
		return err
	}
	if slices.Contains(d.Faults, nil) {
		return errors.New("a fault is null")
	}
	for _, in := range d.Faults {
		in.FillGroups()
	}
	if d.Application != nil {
		d.Application.FillGroups()
	}
	return nil
}

// onRealCluster reports whether the drill is on a real cluster, and not in a lab.
func (d *storedDrill) onRealCluster() bool { return d.Context != "" }

func (storedDrill) newestFormat() int { return drillFormat }

func (d *storedDrill) faultNames() []string {
	return textfmt.Each(d.Faults, func(in *fault.Injection) string { return in.Fault.Name })
}

// These files are in the directory "drills" of kubedry's home.
const (
	drillFile  = "current.json"
	scoresFile = "scores.json"
	// diagnosesFile has a line for each diagnosis.
	diagnosesFile = "diagnoses"
	// labPIDFile has the PID of the last lab that a drill started for itself.
	labPIDFile = "lab.pid"
)

func (r Runner) directory() string { return filepath.Join(r.Home, "drills") }

func (r Runner) file(name string) string { return filepath.Join(r.directory(), name) }

// document is the content of a file.
type document interface{ newestFormat() int }

// decode reads a stored document. It hides the JSON decoder's error, which might quote the value of a Secret.
func decode[T document](name string, data []byte) (T, error) {
	var value, none T
	var header struct{ Format int }
	_ = json.Unmarshal(data, &header) // a damaged document has no format
	if header.Format > none.newestFormat() {
		return none, statedir.TooNew(name, header.Format, none.newestFormat())
	}
	if err := json.Unmarshal(data, &value); err != nil || header.Format < 1 {
		return none, fmt.Errorf("%s is damaged", name)
	}
	return value, nil
}

// readFile returns the document in a file, or the zero value if the file does not exist.
func readFile[T document](name string) (T, error) {
	var none T
	data, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return none, nil
	}
	if err != nil {
		return none, err
	}
	return decode[T](name, data)
}

// lock keeps other drill commands out until the returned file is closed.
func (r Runner) lock() (*os.File, error) {
	if err := os.MkdirAll(r.directory(), 0o700); err != nil {
		return nil, err
	}
	lock, err := statedir.Lock(r.directory(), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, errors.New("another drill command is running; wait for it to end")
	}
	return lock, err
}

// secretName is the Secret in kube-system in which a real cluster keeps its drill.
// With it the cluster can be restored from any machine.
const secretName = "kubedry-drill"

func (s *session) secrets() typedcorev1.SecretInterface {
	return s.client.CoreV1().Secrets(metav1.NamespaceSystem)
}

func (d *storedDrill) asSecret() (*corev1.Secret, error) {
	data, err := json.Marshal(d)
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: secretName},
		Type:       "kubedry/drill",
		Data:       map[string][]byte{drillFile: data},
	}, err
}

// createSecret stores the drill in a real cluster for the first time. Of two drills on one cluster, it fails for one.
func (s *session) createSecret(ctx context.Context) error {
	secret, err := s.asSecret()
	if err != nil {
		return err
	}
	_, err = s.secrets().Create(ctx, secret, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		restore := "kubedry drill restore --break-context " + textfmt.ShellWord(s.Context)
		return fmt.Errorf("a drill is running on that cluster already. End it with: %s", restore)
	}
	if err != nil {
		return fmt.Errorf("the cluster cannot keep the drill's backups, so nothing was broken: %w", err)
	}
	return nil
}

// save stores the drill: first in a real cluster, if it is on one, and then on this machine.
func (s *session) save(ctx context.Context) error {
	if s.onRealCluster() {
		secret, err := s.asSecret()
		if err != nil {
			return err
		}
		if _, err := s.secrets().Update(ctx, secret, metav1.UpdateOptions{}); err != nil {
			return fmt.Errorf("saving the drill in the cluster: %w", err)
		}
	}
	if s.startedElsewhere {
		return nil
	}
	return statedir.WriteJSON(s.runner.file(drillFile), s.storedDrill)
}

// readSecret returns the drill that a real cluster keeps, or the zero value if it keeps none.
func (s *session) readSecret(ctx context.Context) (storedDrill, error) {
	secret, err := s.secrets().Get(ctx, secretName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return storedDrill{}, nil
	}
	if err != nil {
		return storedDrill{}, fmt.Errorf("reading the drill from context %s: %w", s.Context, err)
	}
	return decode[storedDrill]("the Secret kube-system/"+secretName, secret.Data[drillFile])
}

// forget removes the stored drill, and so ends it.
func (s *session) forget(ctx context.Context) error {
	if s.onRealCluster() {
		err := s.secrets().Delete(ctx, secretName, metav1.DeleteOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	if s.startedElsewhere {
		return nil
	}
	return s.runner.removeDrillFiles()
}

func (r Runner) removeDrillFiles() error {
	return errors.Join(os.RemoveAll(r.file(drillFile)), os.RemoveAll(r.file(diagnosesFile)))
}
