package lab

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubedry/kubedry/internal/statedir"
)

// merge is what was done to a user's kubeconfig.
type merge struct {
	File string
	// Previous is the context that was current.
	Previous string
}

func editKubeconfig(file string, edit func(*clientcmdapi.Config) error) error {
	access := clientcmd.NewDefaultPathOptions()
	access.LoadingRules.ExplicitPath = file
	config, err := access.GetStartingConfig()
	if err == nil {
		if err = edit(config); err == nil {
			err = clientcmd.ModifyConfig(access, *config, false)
		}
	}
	if err != nil {
		return fmt.Errorf("updating %s: %w", file, err)
	}
	return nil
}

// Merge adds the lab's context to a kubeconfig, and makes it the current one. Down takes that back.
func (l Lab) Merge(file string) error {
	file, err := filepath.Abs(file)
	if err != nil || file == l.Kubeconfig() {
		return err
	}
	own, err := clientcmd.LoadFromFile(l.Kubeconfig())
	if err = cmp.Or(err, l.unmerge()); err != nil {
		return err
	}
	return editKubeconfig(file, func(config *clientcmdapi.Config) error {
		name, previous := l.Context(), config.CurrentContext
		if config.Clusters[name] != nil || config.AuthInfos[name] != nil || config.Contexts[name] != nil {
			return fmt.Errorf("it has an entry %q of its own", name)
		}
		cluster, user, context := own.Clusters[name], own.AuthInfos[name], own.Contexts[name]
		if cluster == nil || user == nil || context == nil {
			return fmt.Errorf("%s has lost its entry %q", l.Kubeconfig(), name)
		}
		cluster.LocationOfOrigin, user.LocationOfOrigin, context.LocationOfOrigin = "", "", ""
		config.Clusters[name], config.AuthInfos[name], config.Contexts[name], config.CurrentContext = cluster, user, context, name
		return statedir.WriteJSON(l.file(mergeFile), merge{file, previous})
	})
}

func (l Lab) unmerge() error {
	done, err := statedir.ReadJSON[merge](l.file(mergeFile))
	if _, gone := os.Stat(done.File); err != nil || gone != nil { // there is nothing that could be taken back
		return nil
	}
	return editKubeconfig(done.File, func(config *clientcmdapi.Config) error {
		delete(config.Clusters, l.Context())
		delete(config.AuthInfos, l.Context())
		delete(config.Contexts, l.Context())
		if config.CurrentContext == l.Context() {
			if config.CurrentContext = done.Previous; config.Contexts[done.Previous] == nil && strings.HasPrefix(done.Previous, Lab{}.Context()) {
				config.CurrentContext = "" // that lab is down too
			}
		}
		return nil
	})
}
