# Attaches a binary to the release of each v* tag, so that nobody has to compile wasmtime in CI.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: write
jobs:
  linux:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      # Debian 12's clang built the built-in modules, and its glibc is old enough for most runners.
      - name: Build and try
        run: |
          docker run --rm -v "$PWD:/source" -w /source rust:1.95-bookworm sh -ec '
            apt-get update && apt-get install -y clang
            cargo build --release --locked
            mkdir -p dist/bin dist/share/bash-completion/completions
            cp target/release/wasmbench dist/bin
            dist/bin/wasmbench check --builtin
            dist/bin/wasmbench man dist/share/man/man1
            dist/bin/wasmbench completions bash >dist/share/bash-completion/completions/wasmbench
            install -D -t dist/share/doc/wasmbench LICENSE-* README.md'
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          tar -C dist -czf wasmbench-linux-x86_64.tar.gz bin share
          sha256sum wasmbench-*.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --generate-notes wasmbench-*.tar.gz SHA256SUMS
