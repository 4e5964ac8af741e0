apiVersion: kubedry/v1
kind: Fault
name: cni-config-moved
area: network
summary: The network agent is taken off the nodes, and their CNI configuration is moved away.
find:
- {resources: [nodes], all: true}
- {as: agent, resources: [daemonsets], agent: true, all: true, optional: true}
inject:
# An agent that still runs would write the files again.
- object: agent
  patch: {spec: {template: {spec: {nodeSelector: {example.com/network: v2}}}}}
- {object: agent, awaitNoPods: true}
- shell:
    directory: "{{cniDir}}"
    saves: ["*.conf", "*.conflist", "*.json", "*.off"]
    run: |-
      moved=
      for f in *.conf *.conflist *.json; do if [ -f "$f" ]; then mv -- "$f" "$f.off"; moved=yes; fi; done
      [ -n "$moved" ] || { echo "the directory has no CNI configuration"; exit 1; }
showsAfter: 30s
mended:
- {test: ready}
- {test: ready, object: agent}
symptom: Not every node is Ready.
hints:
- look: kubectl describe node {{target}}
  if: the Ready condition says NetworkPluginNotReady
  then: The kubelet is alive. The container runtime finds no network plugin.
- look: kubedry lab ssh {{target}} -- ls {{cniDir}}
  if: no file ends in .conf, .conflist or .json
  then: Something must write the configuration back.
- look: kubectl -n {{agent.namespace}} get daemonset {{agent}}
  if: DESIRED is 0
  then: The network agent writes the configuration when it starts. Make its nodeSelector match again.
diagnosis:
- look: kubectl get nodes
  shows: NotReady
- look: kubectl describe node {{target}}
  shows: NetworkPluginNotReady
- look: kubectl -n {{agent.namespace}} get daemonset {{agent}}
  shows: example.com/network=v2
cause: >-
  The CNI configuration in {{cniDir}} was renamed to *.off, so the container runtime had no network plugin.
  A network agent writes that configuration when it starts, but any agent had been given a nodeSelector that
  matched no node. If the cluster has no agent, copy the files back on each node.
fix:
- |-
  kubectl -n {{agent.namespace}} patch daemonset {{agent}} -p '{"spec":{"template":{"spec":{"nodeSelector":{"example.com/network":null}}}}}'
