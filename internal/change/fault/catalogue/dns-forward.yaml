apiVersion: kubedry/v1
kind: Fault
name: dns-forward
area: network
summary: CoreDNS forwards outside names to an address where nothing answers.
find:
- {resources: [deployments, daemonsets], selector: k8s-app=kube-dns}
- as: corefile
  resources: [configmaps]
  namespace: "{{target.namespace}}"
  name: "{{target.spec.template.spec.volumes[0].configMap.name}}"
inject:
- object: corefile
  replace: {field: [data, Corefile], pattern: 'forward \. [^{\n]*[^{\s]', with: forward . 198.51.100.53}
showsAfter: 3m
recoversWithin: 3m
mended:
- {test: ready}
# The second name cannot be put in a list of hosts beforehand. It need not exist, but some server must say so.
- test: exec
  object: cluster
  run: nslookup example.com && ! nslookup "$(hostname).example.com" 2>&1 | grep -E 'SERVFAIL|timed out'
symptom: Some of the application's requests fail.
hints:
- look: kubectl exec POD -- nslookup example.com
  if: that fails, while a Service resolves
  then: CoreDNS runs and is reachable. It fails when it must ask another server.
- look: kubectl -n {{target.namespace}} logs -l k8s-app=kube-dns
  if: the log says i/o timeout, with an address
  then: CoreDNS forwards outside names to that address.
- look: kubectl -n {{target.namespace}} get configmap {{corefile}} -o yaml
  if: forward names that address
  then: Point it at the nodes' resolver, /etc/resolv.conf. CoreDNS reloads within two minutes.
diagnosis:
- look: kubectl -n kubedry-drill exec deploy/web -- nslookup example.com
  shows: SERVFAIL
- look: kubectl -n {{target.namespace}} get configmap {{corefile}} -o yaml
  shows: forward . 198.51.100.53
cause: The Corefile in the ConfigMap {{corefile}} forwarded all outside names to 198.51.100.53, where there is no server.
fix:
- |-
  kubectl -n {{target.namespace}} get configmap {{corefile}} -o yaml | sed 's|forward . 198.51.100.53|forward . /etc/resolv.conf|' | kubectl replace -f -
