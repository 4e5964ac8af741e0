# A workflow for .github/workflows. Another one, on a schedule, saves prod.snapshot as a release asset of a private repository.
name: Rehearse
on: pull_request
permissions: {contents: read, pull-requests: write}
jobs:
  rehearse:
    runs-on: ubuntu-latest
    steps:
    - uses: actions/checkout@v4
    - run: gh release download snapshots --pattern prod.snapshot
      env: {GH_TOKEN: "${{ github.token }}"}
    - id: kubedry
      uses: kubedry/kubedry@main
      with: {args: apply -R -f deploy, against: prod.snapshot}
    - if: always() && steps.kubedry.outputs.reports
      uses: actions/upload-artifact@v4
      with: {name: rehearsal, path: "${{ steps.kubedry.outputs.reports }}"}
