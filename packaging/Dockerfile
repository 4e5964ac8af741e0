# GoReleaser builds this beside the binary. Pipelines need the shell, registries the certificates, and a plan Git.
FROM alpine:3.22
# A job's checkout belongs to another user than the one below.
RUN apk add --no-cache git && git config --system safe.directory '*'
COPY kubedry /usr/local/bin/
COPY LICENSE THIRD_PARTY_NOTICES /usr/share/doc/kubedry/
ENV HOME=/tmp
USER 65532:65532
ENTRYPOINT ["kubedry"]
