# The new release needs longer to start than its liveness probe allows.
#
#   kubedry set image deploy/web web=nginx:1.29 --against examples/shop.yaml --assume examples/assumptions.yaml
apiVersion: kubedry/v1
kind: Assumptions
images:
- {match: "nginx:1.29", startup: 45s}
