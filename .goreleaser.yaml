version: 2
project_name: kubedry

env:
- IMAGE={{ envOrDefault "IMAGE" "kubedry/kubedry" }}

before:
  hooks:
  - sh -c 'packaging/notices >THIRD_PARTY_NOTICES'

builds:
- main: ./cmd/kubedry
  # Without a profile in PGO, a release shares the compiled Kubernetes with the tests.
  env: [CGO_ENABLED=0]
  flags: ['-pgo={{ envOrDefault "PGO" "off" }}']
  ldflags: [-s, -w]
  goos: [linux, darwin]
  goarch: [amd64, arm64]
  mod_timestamp: "{{ .CommitTimestamp }}"

archives:
- name_template: "{{ .ProjectName }}_{{ .Os }}_{{ .Arch }}"
  files: [LICENSE, THIRD_PARTY_NOTICES, README.md, docs/*, examples/*, schemas/*.json]

checksum:
  name_template: checksums.txt

dockers:
- &image
  goarch: amd64
  image_templates: ["{{ .Env.IMAGE }}:{{ .Version }}-amd64"]
  build_flag_templates: [--platform=linux/amd64]
  use: buildx
  dockerfile: packaging/Dockerfile
  extra_files: [LICENSE, THIRD_PARTY_NOTICES]
- <<: *image
  goarch: arm64
  image_templates: ["{{ .Env.IMAGE }}:{{ .Version }}-arm64"]
  build_flag_templates: [--platform=linux/arm64]

docker_manifests:
- name_template: "{{ .Env.IMAGE }}:{{ .Version }}"
  image_templates: &images ["{{ .Env.IMAGE }}:{{ .Version }}-amd64", "{{ .Env.IMAGE }}:{{ .Version }}-arm64"]
- name_template: "{{ .Env.IMAGE }}:latest"
  image_templates: *images
  skip_push: auto

# This leaves dist/krew/dry.yaml, to be proposed to krew's index.
krews:
- name: dry
  skip_upload: true
  repository: {owner: kubedry, name: krew-index}
  homepage: https://github.com/kubedry/kubedry
  short_description: Rehearse a change, with the controllers running
  description: |
    Copies the cluster into a twin, makes a kubectl change there, and says in seconds what will happen and why.
    It writes to the cluster only with ship, undo and drill --break-context.

release:
  github: {owner: kubedry, name: kubedry}
