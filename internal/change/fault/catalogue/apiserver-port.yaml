apiVersion: kubedry/v1
kind: Fault
name: apiserver-port
area: control-plane
summary: The API server listens on the wrong port.
find:
- {as: pods, resources: [pods], selector: component=kube-apiserver, all: true}
- {resources: [nodes], hosting: pods, all: true}
inject:
- shell:
    saves: [/etc/kubernetes/manifests/kube-apiserver.yaml]
    run: |-
      grep -q 'secure-port=6443' /etc/kubernetes/manifests/kube-apiserver.yaml
      sed -i 's/secure-port=6443/secure-port=6433/' /etc/kubernetes/manifests/kube-apiserver.yaml
showsAfter: 30s
recoversWithin: 2m
mended:
- {test: answers, path: /version}
symptom: kubectl cannot connect to the cluster.
hints:
- look: kubedry lab ssh {{target}} -- crictl ps -a
  if: kube-apiserver is running
  then: The API server is up, but not at the address that its clients use.
- look: kubedry lab ssh {{target}} -- 'crictl logs $(crictl ps -q --name kube-apiserver)'
  if: it listens on a port other than 6443
  then: Correct --secure-port in its manifest, in /etc/kubernetes/manifests.
diagnosis:
- look: kubectl get nodes
  shows: was refused
- look: kubedry lab ssh {{target}} -- grep secure-port /etc/kubernetes/manifests/kube-apiserver.yaml
  shows: "--secure-port=6433"
cause: >-
  In /etc/kubernetes/manifests/kube-apiserver.yaml on {{target}}, --secure-port was 6433.
  Every client uses port 6443.
fix:
- kubedry lab ssh {{target}} -- sed -i s/secure-port=6433/secure-port=6443/ /etc/kubernetes/manifests/kube-apiserver.yaml
