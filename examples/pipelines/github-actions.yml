# Copy wait-for-verdict to ci/ in your repository.
name: release
on:
  workflow_dispatch:
    inputs:
      build: { description: The build to release, required: true }
permissions:
  contents: read
jobs:
  release:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: ci/wait-for-verdict rover "$BUILD"
        env:
          BUILD: ${{ inputs.build }}
          GREENFLAG_SERVER: ${{ vars.GREENFLAG_SERVER }}
          GREENFLAG_TOKEN: ${{ secrets.GREENFLAG_TOKEN }}
      - run: ./release.sh
