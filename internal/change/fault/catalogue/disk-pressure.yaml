apiVersion: kubedry/v1
kind: Fault
name: disk-pressure
area: node
summary: A log file fills a node's disk.
find:
- {resources: [nodes], drill: app=web}
inject:
- shell:
    saves: [/var/log/trace.log]
    run: fallocate -l "$(df -k / | awk 'NR == 2 { print $4 - 1048576 }')K" /var/log/trace.log
showsAfter: 1m
recoversWithin: 7m
mended:
- {test: ready}
symptom: Pods are being evicted, and no new pod goes to their node.
hints:
- look: kubectl get pods -A -o wide
  if: the Evicted ones share a node
  then: That kubelet is short of something.
- look: kubectl describe node {{target}}
  if: DiskPressure is True
  then: Evicting pods has not helped, so it is not their files.
- look: kubedry lab ssh {{target}} -- 'du -sh /var/*; ls -l /var/log'
  if: one file has most of the disk
  then: Remove it. The condition stays for five minutes more.
cause: /var/log/trace.log had filled the disk of {{target}} past the kubelet's eviction threshold.
fix:
- kubedry lab ssh {{target}} -- rm /var/log/trace.log
