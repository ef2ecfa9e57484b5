# Copy this to .github/workflows/, and point `uses` at your copy of purlin: OWNER/REPOSITORY/ci/github@COMMIT.
name: Infrastructure

on:
  pull_request:
    branches: [main]
    types: [opened, synchronize, reopened, closed]

env:
  PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
  PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}

jobs:
  preview:
    if: github.event.action != 'closed'
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    concurrency:
      group: purlin-preview-${{ github.event.number }}
      cancel-in-progress: true
    steps:
      - uses: actions/checkout@v4
      - uses: ./ci/github
        with:
          command: preview
          stack: prod
          signing-key: ${{ secrets.PURLIN_SIGNING_KEY }}

  apply:
    if: github.event.pull_request.merged
    runs-on: ubuntu-latest
    permissions:
      actions: read
      contents: read
    concurrency: purlin-apply-prod
    steps:
      - uses: actions/checkout@v4
      - uses: ./ci/github
        with:
          command: apply
          stack: prod
