# Keep this as .kubedry.yaml at the root of the repository.
apiVersion: kubedry/v1
kind: Config
assume:
  images:
  - {match: "nginx:*", startup: 5s}
accept:
- code: DrainBlocked
  object: worker-1
  reason: The shop may never lose a pod, and is moved by hand before a drain.
