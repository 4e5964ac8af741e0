# A workflow for .github/workflows. Another one, on a schedule, saves prod.snapshot in the release "snapshots" of a
# private repository. The secret SNAPSHOTS_TOKEN may read that repository's contents, which github.token may not.
name: Rehearse
on: pull_request
permissions: {contents: read, pull-requests: write}
jobs:
  rehearse:
    runs-on: ubuntu-latest
    steps:
    - uses: actions/checkout@v4
      with: {fetch-depth: 0} # the plan needs the merge base
    - run: gh release download snapshots --repo "$GITHUB_SERVER_URL/acme/snapshots" --pattern prod.snapshot
      env:
        GH_TOKEN: ${{ secrets.SNAPSHOTS_TOKEN }}
        GH_ENTERPRISE_TOKEN: ${{ secrets.SNAPSHOTS_TOKEN }} # only for GitHub Enterprise Server
    - id: kubedry
      uses: kubedry/kubedry@main
      with: {paths: deploy, against: prod.snapshot}
    - if: always() && steps.kubedry.outputs.reports
      uses: actions/upload-artifact@v4
      with: {name: rehearsal, path: "${{ steps.kubedry.outputs.reports }}"}
