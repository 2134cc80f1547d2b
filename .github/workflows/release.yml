# Attaches the archives, npm packages and wheels to the release of each v* tag. No registry gets them.
name: release
on:
  push:
    tags: ["v*"]
jobs:
  build:
    strategy:
      matrix:
        # The C headers of later Ubuntus name functions that glibc 2.28 lacks.
        include:
          - { name: linux-x86_64, runner: ubuntu-22.04 }
          - { name: linux-aarch64, runner: ubuntu-22.04-arm }
          - { name: macos-aarch64, runner: macos-15 }
    runs-on: ${{ matrix.runner }}
    env:
      NAME: ${{ matrix.name }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: rustup default 1.95
      - if: runner.os == 'Linux'
        run: |
          pip install --target "$RUNNER_TEMP/zig" ziglang==0.15.2
          echo "$RUNNER_TEMP/zig/ziglang" >>"$GITHUB_PATH"
      - run: .ci/release "$NAME"
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.name }}
          path: target/dist/*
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
          sha256sum wasmbench-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --generate-notes wasmbench-* SHA256SUMS
