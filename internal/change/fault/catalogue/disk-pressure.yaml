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
# A kubelet that is told to ignore the disk is ready too. 85% is its default threshold.
- test: shell
  run: |-
    df -k / | awk 'NR == 2 && $5 + 0 > 85 { print "its disk is " $5 " full"; exit 1 }'
symptom: Pods have been evicted.
hints:
- look: kubectl get pods -A -o wide
  if: the Evicted pods were all on one node
  then: That node is short of a resource, such as memory or disk.
- look: kubectl describe node {{target}}
  if: DiskPressure is True
  then: Evicting pods has not helped, so something else fills the disk.
- look: kubedry lab ssh {{target}} -- 'du -sh /var/*; ls -l /var/log'
  if: one file takes up most of the disk
  then: Remove it. DiskPressure stays for another five minutes.
diagnosis:
- look: kubectl get events -A --field-selector=reason=Evicted
  shows: Evicted
- look: kubectl get node {{target}} -o jsonpath={.spec.taints}
  shows: disk-pressure
- look: kubedry lab ssh {{target}} -- ls -l /var/log
  shows: trace.log
cause: /var/log/trace.log had filled the disk of {{target}} past the kubelet's eviction threshold.
fix:
- kubedry lab ssh {{target}} -- rm /var/log/trace.log
