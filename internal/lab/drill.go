package lab

import "k8s.io/client-go/rest"

// DrillConfig returns the client configuration with which a drill uses the lab's API, unseen by its audit log.
func (l Lab) DrillConfig() (*rest.Config, error) {
	at, err := l.address()
	if err != nil {
		return nil, err
	}
	trust := rest.TLSClientConfig{CAData: at.CA}
	return &rest.Config{Host: at.Server, BearerToken: at.DrillToken, TLSClientConfig: trust}, nil
}
