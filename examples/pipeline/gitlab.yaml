# Jobs for .gitlab-ci.yml. KUBEDRY_IMAGE is the release's image. The first job needs a kubeconfig that may read the cluster.
default:
  image: {name: $KUBEDRY_IMAGE, entrypoint: [""]}

snapshot:
  rules: [{if: $CI_PIPELINE_SOURCE == "schedule"}]
  script:
  - kubedry snapshot prod.snapshot
  artifacts: {paths: [prod.snapshot], access: developer, expire_in: 1 week}

rehearse:
  rules: [{if: $CI_PIPELINE_SOURCE == "merge_request_event"}]
  # This takes a paid tier. Without one, fetch the snapshot in before_script.
  needs: [{project: $CI_PROJECT_PATH, ref: $CI_DEFAULT_BRANCH, job: snapshot, artifacts: true}]
  variables: {GIT_DEPTH: 0} # the plan needs the merge base
  script:
  - kubedry plan deploy --base "$CI_MERGE_REQUEST_DIFF_BASE_SHA" --against prod.snapshot --report-file junit=rehearsal.xml --report-file html=rehearsal.html --report-file gitlab=annotations.json
  # A command that rehearses nothing, such as one with --help, exits 0 too.
  - test -s rehearsal.xml
  artifacts:
    when: always
    expose_as: Rehearsal
    paths: [rehearsal.html]
    reports: {junit: rehearsal.xml, codequality: annotations.json}
