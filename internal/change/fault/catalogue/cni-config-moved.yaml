apiVersion: kubedry/v1
kind: Fault
name: cni-config-moved
area: network
summary: The network agent is deselected, and then the nodes' CNI configuration is moved away.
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
symptom: The nodes are NotReady, and new pods stay Pending.
hints:
- look: kubectl describe node {{target}}
  if: the Ready condition says NetworkPluginNotReady
  then: The kubelet is alive. Its runtime finds no network plugin.
- look: kubedry lab ssh {{target}} -- ls {{cniDir}}
  if: no file ends in .conf, .conflist or .json
  then: Something must write the configuration back.
- look: kubectl -n {{agent.namespace}} get daemonset {{agent}}
  if: DESIRED is 0
  then: The agent writes it as it starts, once its nodeSelector matches again.
cause: >-
  The CNI configuration in {{cniDir}} was renamed to *.off, so the runtime had no network plugin. An agent would write it again
  as it starts, but any was first deselected. Where there is none, copy the files back on each node.
fix:
- |-
  kubectl -n {{agent.namespace}} patch daemonset {{agent}} -p '{"spec":{"template":{"spec":{"nodeSelector":{"example.com/network":null}}}}}'
