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
symptom: kubectl says that the connection to the server was refused.
hints:
- look: kubedry lab ssh {{target}} -- crictl ps -a
  if: kube-apiserver is running
  then: It is up, and not where its clients call.
- look: kubedry lab ssh {{target}} -- 'crictl logs $(crictl ps -q --name kube-apiserver)'
  if: it serves on another port than 6443
  then: That is --secure-port, in its manifest in /etc/kubernetes/manifests.
cause: In /etc/kubernetes/manifests/kube-apiserver.yaml on {{target}}, --secure-port was 6433, while every client calls 6443.
fix:
- kubedry lab ssh {{target}} -- sed -i s/secure-port=6433/secure-port=6443/ /etc/kubernetes/manifests/kube-apiserver.yaml
