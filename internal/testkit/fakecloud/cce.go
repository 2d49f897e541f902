package fakecloud

import (
	"crypto/x509"
	"time"

	"github.com/go-json-experiment/json"
)

// Kubeconfig is an answer in the shape that Open Telekom Cloud's CCE gives
// for a cluster at server. Each has a new client certificate and key.
func Kubeconfig(server string, life time.Duration) ([]byte, error) {
	client, err := Sign(&x509.Certificate{NotBefore: time.Now(), NotAfter: time.Now().Add(life)}, nil)
	if err != nil {
		return nil, err
	}
	key, err := KeyPEM(client)
	if err != nil {
		return nil, err
	}
	return json.Marshal(object{
		"kind": "Config", "apiVersion": "v1", "preferences": object{}, "current-context": "internal",
		"clusters": []object{{"name": "internalCluster", "cluster": object{"server": server, "certificate-authority-data": []byte("the cluster's CA")}}},
		"contexts": []object{{"name": "internal", "context": object{"cluster": "internalCluster", "user": "user"}}},
		"users": []object{{"name": "user", "user": object{
			"client-certificate-data": CertificatePEM(client),
			"client-key-data":         key,
		}}},
	}, json.Deterministic(true))
}
