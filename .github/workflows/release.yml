# Builds a release folder and keeps it as an artifact. It uploads to no index.
name: Release

on:
  push:
    tags: ["v*"]
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
    inputs:
      wheel_type:
        description: How to stamp the version
        type: choice
        options: [custom, nightly, release]
      suffix:
        description: The end of the version, such as rc1
        type: string

permissions:
  contents: read

env:
  JAXLIB_BUILDER_PROFILE: published
  JAXLIB_BUILDER_WHEEL_TYPE: ${{ inputs.wheel_type || (github.event_name == 'schedule' && 'nightly' || 'release') }}
  JAXLIB_BUILDER_WHEEL_VERSION_SUFFIX: ${{ inputs.suffix }}
  JAXLIB_BUILDER_DISK_CACHE_SIZE: 1G

defaults:
  run:
    shell: bash

jobs:
  list:
    runs-on: ubuntu-24.04
    outputs:
      cells: ${{ steps.list.outputs.cells }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - id: list
        run: |
          cells=$(ci/release/list-cells)
          echo "cells=$cells" >> "$GITHUB_OUTPUT"

  build:
    name: ${{ matrix.cell.name }}
    needs: list
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      # A rerun of the failed jobs then keeps every cell that finished.
      fail-fast: false
      matrix:
        cell: ${{ fromJSON(needs.list.outputs.cells) }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/cache@v4
        with:
          path: ~/.cache/jaxlib-builder/disk
          key: bazel-${{ matrix.cell.name }}-${{ github.sha }}
          restore-keys: |
            bazel-${{ matrix.cell.name }}-
            bazel-${{ matrix.cell.accelerator }}-${{ matrix.cell.target_cpu == 'aarch64' && 'aarch64-' || '' }}py
      # The smoke test of an aarch64 cell runs under qemu.
      - if: matrix.cell.target_cpu == 'aarch64'
        run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends qemu-user
      - env:
          CELL: ${{ matrix.cell.name }}
          # These fix a nightly's date, for cells that start after midnight.
          FLAGS: ${{ join(matrix.cell.arguments, ' ') }}
        run: |
          read -ra flags <<< "$FLAGS"
          ci/release/build-cell "$CELL" "${flags[@]}"
      - uses: actions/upload-artifact@v4
        with:
          name: cell-${{ matrix.cell.name }}
          path: dist/parts/${{ matrix.cell.name }}
          if-no-files-found: error
          retention-days: 7

  merge:
    needs: build
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          pattern: cell-*
          path: dist/parts
      - run: ci/release/merge-cells >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: dist/release
          include-hidden-files: true # For symbols/.build-id.
          if-no-files-found: error
