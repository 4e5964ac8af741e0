package lab

import (
	"fmt"
	"path/filepath"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubedry/kubedry/internal/statedir"
)

// merge is the content of mergeFile: what was done to a user's kubeconfig.
type merge struct {
	// File is the path of that kubeconfig.
	File string
	// Previous is the context that was current in it.
	Previous string
}

// Merge adds the lab's context to a kubeconfig, and makes it the current one. Down takes that back, and so does a
// later Merge.
func (l Lab) Merge(file string) error {
	file, err := filepath.Abs(file)
	if err != nil || file == l.Kubeconfig() {
		return err
	}
	own, err := clientcmd.LoadFromFile(l.Kubeconfig())
	if err != nil {
		return err
	}
	if err := l.unmerge(); err != nil {
		return err
	}
	name := l.Context()
	return editKubeconfig(file, func(config *clientcmdapi.Config) error {
		if config.Clusters[name] != nil || config.AuthInfos[name] != nil || config.Contexts[name] != nil {
			return fmt.Errorf("it has an entry %q of its own", name)
		}
		cluster, user, context := own.Clusters[name], own.AuthInfos[name], own.Contexts[name]
		if cluster == nil || user == nil || context == nil {
			return fmt.Errorf("%s has lost its entry %q", l.Kubeconfig(), name)
		}
		// k8s.io/client-go/tools/clientcmd/config.go would write each entry back to the file that it came from.
		cluster.LocationOfOrigin = ""
		user.LocationOfOrigin = ""
		context.LocationOfOrigin = ""
		config.Clusters[name] = cluster
		config.AuthInfos[name] = user
		config.Contexts[name] = context

		done := merge{File: file, Previous: config.CurrentContext}
		config.CurrentContext = name
		return statedir.WriteJSON(l.file(mergeFile), done)
	})
}

// unmerge takes back what Merge did, if there is anything to take back.
func (l Lab) unmerge() error {
	done, err := statedir.ReadJSON[merge](l.file(mergeFile))
	if err != nil || !exists(done.File) {
		return nil
	}
	name := l.Context()
	return editKubeconfig(done.File, func(config *clientcmdapi.Config) error {
		delete(config.Clusters, name)
		delete(config.AuthInfos, name)
		delete(config.Contexts, name)
		if config.CurrentContext != name {
			return nil
		}
		config.CurrentContext = done.Previous
		if strings.HasPrefix(done.Previous, contextPrefix) && config.Contexts[done.Previous] == nil {
			config.CurrentContext = "" // the previous context was another lab's, which is down too
		}
		return nil
	})
}

// editKubeconfig changes a kubeconfig as kubectl config does, under kubectl's lock. If edit fails, nothing is written.
func editKubeconfig(file string, edit func(*clientcmdapi.Config) error) error {
	access := clientcmd.NewDefaultPathOptions()
	access.LoadingRules.ExplicitPath = file
	config, err := access.GetStartingConfig()
	if err == nil {
		err = edit(config)
	}
	if err == nil {
		err = clientcmd.ModifyConfig(access, *config, false)
	}
	if err != nil {
		return fmt.Errorf("updating %s: %w", file, err)
	}
	return nil
}
