# The ordinary tests on each push, and the thorough ones each week.
name: Tests

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "43 2 * * 1"
  workflow_dispatch:
    inputs:
      thorough:
        description: Run the thorough tests in place of the ordinary ones
        type: boolean

permissions:
  contents: read

env:
  THOROUGH: ${{ github.event_name == 'schedule' || inputs.thorough == true }}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    container:
      # Some tests unpack Debian's packages, and some need user and mount namespaces.
      image: python:3.11-bookworm
      options: --init --privileged
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Let git read a checkout that the runner's user owns
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - if: env.THOROUGH == 'false'
        run: .ci/run
      - if: env.THOROUGH == 'true'
        run: .ci/run -m thorough
