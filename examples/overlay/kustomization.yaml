# Rehearse it with: kubedry apply -k examples/overlay --against examples/shop.yaml
# The label goes into the selector of the Service, and no pod of the shop has it.
resources: [service.yaml]
labels:
- {pairs: {release: next}, includeSelectors: true}
