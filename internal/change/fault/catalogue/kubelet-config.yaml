apiVersion: kubedry/v1
kind: Fault
name: kubelet-config
area: node
summary: A node's kubelet is restarted with a configuration that it cannot load.
find:
- {resources: [nodes], drill: app=web}
inject:
- shell:
    saves: [/var/lib/kubelet/config.yaml]
    run: |-
      grep -q '^kind: KubeletConfiguration' /var/lib/kubelet/config.yaml
      sed -i 's/^kind: KubeletConfiguration/kind: KubeletConfig/' /var/lib/kubelet/config.yaml
    then: systemctl restart kubelet
mended:
- {test: ready}
symptom: Not every node is Ready.
hints:
- look: kubectl describe node {{target}}
  if: its conditions are Unknown
  then: Its kubelet has stopped reporting. The API cannot tell why.
- look: kubedry lab ssh {{target}} -- systemctl status kubelet
  if: it is activating (auto-restart)
  then: The kubelet exits right after it starts, so restarting it will not help.
- look: kubedry lab ssh {{target}} -- journalctl -u kubelet -n 5
  if: it fails to load its config file
  then: The message names the file, and the value that is wrong.
diagnosis:
- look: kubectl get nodes
  shows: NotReady
- look: kubedry lab ssh {{target}} -- journalctl -u kubelet -n 5
  shows: no kind
cause: On {{target}}, /var/lib/kubelet/config.yaml had the kind KubeletConfig, so the kubelet exited at every start.
fix:
- |-
  kubedry lab ssh {{target}} -- 'sed -i "s/^kind: KubeletConfig$/kind: KubeletConfiguration/" /var/lib/kubelet/config.yaml && systemctl restart kubelet'
