apiVersion: kubedry/v1
kind: Fault
name: kubelet-certificate
area: node
summary: A node's kubelet is restarted without its client certificate.
find:
- {resources: [nodes], drill: app=web}
inject:
- shell:
    saves: [/var/lib/kubelet/pki/kubelet-client-*]
    run: mv /var/lib/kubelet/pki/kubelet-client-current.pem /var/lib/kubelet/pki/kubelet-client-renewed.pem
    then: systemctl restart kubelet
mended:
- {test: ready}
# To have the kubeconfig name the other file is a fix too.
fixMayChange: ["^client-(certificate|key):"]
symptom: Not every node is Ready.
hints:
- look: kubectl describe node {{target}}
  if: its conditions are Unknown
  then: Its kubelet has stopped reporting. The API cannot tell why.
- look: kubedry lab ssh {{target}} -- journalctl -u kubelet -n 5
  if: it cannot load a bootstrap kubeconfig
  then: It turns to that only because its own is of no use. The line before says why.
- look: kubedry lab ssh {{target}} -- 'grep client- /etc/kubernetes/kubelet.conf; ls /var/lib/kubelet/pki'
  if: the file that the kubeconfig names is not there
  then: Give the certificate that name. The kubelet tries again by itself.
diagnosis:
- look: kubectl get nodes
  shows: NotReady
- look: kubedry lab ssh {{target}} -- journalctl -u kubelet -n 5
  shows: unable to read client-cert
- look: kubedry lab ssh {{target}} -- ls /var/lib/kubelet/pki
  shows: kubelet-client-renewed.pem
cause: >-
  On {{target}}, the kubelet's client certificate had another name than the one in /etc/kubernetes/kubelet.conf. So
  the kubelet had nothing to log in with, and exited at every start.
fix:
- kubedry lab ssh {{target}} -- mv /var/lib/kubelet/pki/kubelet-client-renewed.pem /var/lib/kubelet/pki/kubelet-client-current.pem
