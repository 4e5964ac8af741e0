apiVersion: kubedry/v1
kind: Fault
name: etcd-certificate
area: control-plane
summary: The API server is given the wrong certificate authority for etcd.
find:
- {as: pods, resources: [pods], selector: component=kube-apiserver, all: true}
- {resources: [nodes], hosting: pods, all: true}
inject:
- shell:
    saves: [/etc/kubernetes/manifests/kube-apiserver.yaml]
    run: |-
      grep -q 'etcd-cafile=.*/etcd/ca.crt' /etc/kubernetes/manifests/kube-apiserver.yaml
      sed -i '/etcd-cafile=/s,/etcd/ca.crt,/ca.crt,' /etc/kubernetes/manifests/kube-apiserver.yaml
showsAfter: 1m
recoversWithin: 2m
mended:
- {test: answers, path: /version}
symptom: kubectl cannot connect to the cluster.
hints:
- look: kubedry lab ssh {{target}} -- crictl ps -a
  if: kube-apiserver has exited, and etcd is running
  then: The kubelet starts the API server, which then exits by itself.
- look: kubedry lab ssh {{target}} -- 'crictl logs $(crictl ps -a -q --name kube-apiserver | head -1)'
  if: a certificate is signed by an unknown authority
  then: It does not trust a server that it calls. A cluster has several authorities.
- look: kubedry lab ssh {{target}} -- grep -r ca.crt /etc/kubernetes/manifests
  if: "--etcd-cafile differs from etcd's --trusted-ca-file"
  then: Correct the manifest. The kubelet then restarts the API server.
diagnosis:
- look: kubectl get nodes
  shows: was refused
- look: kubedry lab ssh {{target}} -- 'crictl logs $(crictl ps -a -q --name kube-apiserver | head -1)'
  shows: signed by unknown authority
- look: kubedry lab ssh {{target}} -- grep etcd-cafile /etc/kubernetes/manifests/kube-apiserver.yaml
  shows: /pki/ca.crt
cause: >-
  In /etc/kubernetes/manifests/kube-apiserver.yaml on {{target}}, --etcd-cafile named the cluster's authority. etcd
  has one of its own, so the API server did not trust it, and exited at every start.
fix:
- kubedry lab ssh {{target}} -- sed -i '/etcd-cafile=/s,/ca.crt,/etcd/ca.crt,' /etc/kubernetes/manifests/kube-apiserver.yaml
