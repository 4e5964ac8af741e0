apiVersion: kubedry/v1
kind: Assumptions
images:
- {match: "*:no-such-tag", missing: true}
