# Attaches binaries to the release of each v* tag, so that nobody has to compile wasmtime.
name: release
on:
  push:
    tags: ["v*"]
jobs:
  build:
    strategy:
      matrix:
        include:
          - { name: linux-x86_64, runner: ubuntu-24.04 }
          - { name: linux-aarch64, runner: ubuntu-24.04-arm }
          - { name: macos-aarch64, runner: macos-15 }
    runs-on: ${{ matrix.runner }}
    env:
      NAME: ${{ matrix.name }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      # Debian 12's clang built the built-in modules, and its glibc is old enough for most runners.
      - if: runner.os == 'Linux'
        run: |
          docker run --rm -v "$PWD:/source" -v "$(command -v node):/usr/local/bin/node" -w /source \
            rust:1.95-bookworm bash -ec "apt-get update && apt-get install -y clang && .ci/release $NAME"
      - if: runner.os == 'macOS'
        run: rustup default 1.95 && .ci/release "$NAME"
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.name }}
          path: wasmbench-*.tar.gz
  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum wasmbench-*.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --generate-notes wasmbench-*.tar.gz SHA256SUMS
