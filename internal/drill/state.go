package drill

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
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

// format is the version of the files that this release writes.
const format = 1

// state is a drill that is running. It has the answers, and may have the values of Secrets.
type state struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
	// A drill is in a Lab, whose keeper has that PID, or else on the cluster of a Context.
	Lab     string `json:"lab,omitempty"`
	PID     int    `json:"pid,omitempty"`
	Context string `json:"context,omitempty"`
	Image   string `json:"image"`
	// Started is zero until the symptoms have shown. The learner's requests are those after Since, by the cluster's clock.
	Started  time.Time `json:"started,omitzero"`
	Since    time.Time `json:"since,omitzero"`
	AuditLog string    `json:"auditLog,omitempty"`
	Random   bool      `json:"random,omitempty"`

	Application *fault.Injection   `json:"application,omitempty"`
	Faults      []*fault.Injection `json:"faults,omitempty"`
	Hints       []fault.Hint       `json:"hints,omitempty"`
	Checks      int                `json:"checks,omitempty"`
}

// The files in the directory "drills".
const (
	stateFile  = "current.json"
	scoresFile = "scores.json"
	labFile    = "lab.pid"
)

func (c Runner) file(name string) string { return filepath.Join(c.Home, "drills", name) }

// decode reads a stored document. The decoder's own error might quote a Secret.
func decode[T any](name string, data []byte) (value T, err error) {
	var header struct{ Format int }
	_ = json.Unmarshal(data, &header) // what is damaged has no format
	if header.Format > format {
		return value, statedir.TooNew(name, header.Format, format)
	}
	if header.Format < 1 || json.Unmarshal(data, &value) != nil {
		return value, fmt.Errorf("%s is damaged", name)
	}
	return value, nil
}

// read returns the zero value if there is no such file.
func read[T any](name string) (value T, err error) {
	data, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return value, nil
	} else if err != nil {
		return value, err
	}
	return decode[T](name, data)
}

// lock keeps other drill commands out until the file is closed.
func (c Runner) lock() (*os.File, error) {
	if err := os.MkdirAll(c.file(""), 0o700); err != nil {
		return nil, err
	}
	dir, err := statedir.Lock(c.file(""), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, errors.New("another drill command is at work; wait for it to end")
	}
	return dir, err
}

// A real cluster keeps its drill's state itself, in this Secret in kube-system.
const backupName = "kubedry-drill"

func (s *session) backups() typedcorev1.SecretInterface {
	return s.client.CoreV1().Secrets(metav1.NamespaceSystem)
}

func (s *session) backup() (*corev1.Secret, error) {
	data, err := json.Marshal(s.state)
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: backupName}, Type: "kubedry/drill", Data: map[string][]byte{stateFile: data}}, err
}

// begin saves a state for the first time. Of two drills on one cluster, only one gets past this.
func (s *session) begin(ctx context.Context) error {
	if s.Context != "" {
		backup, err := s.backup()
		if err == nil {
			_, err = s.backups().Create(ctx, backup, metav1.CreateOptions{})
		}
		if apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("a drill is running on that cluster already. End it with: kubedry drill restore --break-context %s", textfmt.ShellWord(s.Context))
		} else if err != nil {
			return fmt.Errorf("the cluster cannot keep the drill's backups, so nothing was broken: %w", err)
		}
	}
	return s.save(ctx)
}

func (s *session) save(ctx context.Context) error {
	if s.Context != "" {
		backup, err := s.backup()
		if err == nil {
			_, err = s.backups().Update(ctx, backup, metav1.UpdateOptions{})
		}
		if err != nil {
			return fmt.Errorf("saving the drill in the cluster: %w", err)
		}
	}
	if s.foreign {
		return nil
	}
	return statedir.WriteJSON(s.coach.file(stateFile), s.state)
}

// fetch returns the state that the cluster has, which is zero if it has none.
func (s *session) fetch(ctx context.Context) (state, error) {
	backup, err := s.backups().Get(ctx, backupName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return state{}, nil
	} else if err != nil {
		return state{}, fmt.Errorf("reading the drill from context %s: %w", s.Context, err)
	}
	return decode[state]("the Secret kube-system/"+backupName, backup.Data[stateFile])
}

// forget ends the drill.
func (s *session) forget(ctx context.Context) error {
	if s.Context != "" {
		if err := s.backups().Delete(ctx, backupName, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	if s.foreign {
		return nil
	}
	return os.RemoveAll(s.coach.file(stateFile))
}
