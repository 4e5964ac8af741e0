apiVersion: v1
kind: ResourceQuota
metadata: {name: counts}
spec: {hard: {configmaps: "50", count/gadgets.acme.test: "5"}}
