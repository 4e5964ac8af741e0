apiVersion: kubedry/v1
kind: Fault
name: etcd-endpoint
area: control-plane
summary: The API server is given the wrong port for etcd.
find:
- {as: pods, resources: [pods], selector: component=kube-apiserver, all: true}
- {resources: [nodes], hosting: pods, all: true}
inject:
- shell:
    saves: [/etc/kubernetes/manifests/kube-apiserver.yaml]
    run: |-
      grep -q 'etcd-servers=.*:2379' /etc/kubernetes/manifests/kube-apiserver.yaml
      sed -i '/etcd-servers=/s/:2379/:2397/g' /etc/kubernetes/manifests/kube-apiserver.yaml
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
  if: it cannot connect to an address
  then: Compare that address with the one that etcd listens on.
- look: kubedry lab ssh {{target}} -- grep -r https /etc/kubernetes/manifests
  if: --etcd-servers differs from --listen-client-urls
  then: Correct the manifest. The kubelet then restarts the API server.
diagnosis:
- look: kubectl get nodes
  shows: was refused
- look: kubedry lab ssh {{target}} -- 'crictl logs $(crictl ps -a -q --name kube-apiserver | head -1)'
  shows: :2397
cause: >-
  In /etc/kubernetes/manifests/kube-apiserver.yaml on {{target}}, --etcd-servers had the port 2397 instead of 2379.
  So the API server exited at every start.
fix:
- kubedry lab ssh {{target}} -- sed -i s/:2397/:2379/g /etc/kubernetes/manifests/kube-apiserver.yaml
