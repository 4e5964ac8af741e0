# GoReleaser builds this beside the binary. Pipelines need the shell, and registries the certificates.
FROM alpine:3.22
COPY kubedry /usr/local/bin/
COPY LICENSE THIRD_PARTY_NOTICES /usr/share/doc/kubedry/
ENV HOME=/tmp
USER 65532:65532
ENTRYPOINT ["kubedry"]
