package lab

import (
	"cmp"

	"k8s.io/client-go/rest"
)

// DrillConfig returns the client configuration with which a drill uses the lab's API, unseen by its audit log.
func (l Lab) DrillConfig() (*rest.Config, error) {
	at, err := l.address()
	if err != nil {
		return nil, err
	}
	token := cmp.Or(at.DrillToken, at.Token) // the lab of a stored drill of format 1 has only the latter
	return &rest.Config{Host: at.Server, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: at.CA}}, nil
}
