apiVersion: kubedry/v1
kind: Fault
name: scheduler-moved
area: control-plane
summary: The scheduler's manifest is moved out of the kubelet's directory.
find:
- {as: pods, resources: [pods], selector: component=kube-scheduler, all: true}
- {resources: [nodes], hosting: pods, all: true}
inject:
- shell:
    saves: [/etc/kubernetes/manifests/kube-scheduler.yaml, /root/kube-scheduler.yaml]
    run: mv /etc/kubernetes/manifests/kube-scheduler.yaml /root/
showsAfter: 30s
mended:
- {test: starts}
symptom: Everything that is running works, but a new pod in the application's namespace does not come up.
hints:
- look: kubectl run probe --image={{image}} -- sleep 60; kubectl describe pod probe
  if: it has no events at all
  then: No scheduler has seen the pod. One that refused it would have left an event.
- look: kubectl get pods -A -l tier=control-plane
  if: one component is missing
  then: It is a static pod, which a kubelet runs from a file.
- look: kubedry lab ssh {{target}} -- ls /etc/kubernetes/manifests /root
  if: its manifest is in another directory
  then: The kubelet starts it once the file is back.
diagnosis:
- look: kubectl -n kubedry-drill run probe --rm -i --restart=Never --pod-running-timeout=2s --image={{image}} -- true
  shows: timed out
- look: kubedry lab ssh {{target}} -- find /etc/kubernetes /root -name kube-scheduler.yaml
  shows: /root/kube-scheduler.yaml
cause: >-
  On {{target}}, kube-scheduler.yaml had been moved from /etc/kubernetes/manifests to /root.
  So the kubelet stopped the scheduler.
fix:
- kubedry lab ssh {{target}} -- mv /root/kube-scheduler.yaml /etc/kubernetes/manifests/
