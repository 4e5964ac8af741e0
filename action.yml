name: kubedry
description: Rehearse a pull request's Kubernetes change against a snapshot of the cluster.
branding: {icon: fast-forward, color: blue}
inputs:
  paths:
    description: >-
      What to plan, such as "clusters/prod". Findings become annotations on the lines that the pull request changes.
      The checkout needs fetch-depth 0. Quotes group words, and nothing is expanded.
  args:
    description: >-
      More flags for the plan, such as "--find-fix". Without paths, a whole command such as "apply -R -f deploy".
      Quotes group words, and nothing is expanded.
  against:
    description: The snapshot, or any other source.
    required: true
  version:
    description: >-
      The release to download, unless kubedry is on the path.
      The default is the release that the action is pinned to, or the latest if it follows a branch.
  comment:
    description: Whether to keep a comment on the pull request, which needs the permission pull-requests write.
    default: "true"
  name:
    description: Tells the comments and reports of several rehearsals apart.
    default: kubedry
  token:
    description: For the comment, and on github.com for the download. It may be an app's or a personal token.
    default: ${{ github.token }}
outputs:
  verdict:
    description: safe, unsafe or unknown. It is empty, and the step fails, if nothing was rehearsed.
    value: ${{ steps.rehearse.outputs.verdict }}
  reports:
    description: The directory with report.html, report.md, report.xml and report.json.
    value: ${{ steps.rehearse.outputs.reports }}
runs:
  using: composite
  steps:
  - shell: bash
    run: '"$GITHUB_ACTION_PATH/action/install"'
    env:
      GH_TOKEN: ${{ inputs.token }}
      REPOSITORY: ${{ github.action_repository || github.repository }}
      REF: ${{ github.action_ref }}
      VERSION: ${{ inputs.version }}
  - id: rehearse
    shell: bash
    run: '"$GITHUB_ACTION_PATH/action/rehearse"'
    env:
      GH_TOKEN: ${{ inputs.token }}
      PATHS: ${{ inputs.paths }}
      ARGS: ${{ inputs.args }}
      AGAINST: ${{ inputs.against }}
      NAME: ${{ inputs.name }}
      PULL_REQUEST: ${{ inputs.comment == 'true' && github.event.pull_request.number || '' }}
