#!/usr/bin/env bash
# Builds the committed modules from their C sources. With --check, it fails if any would change.
# It needs Debian 12's clang, lld, wasi-libc and libclang-rt-dev-wasm32.
set -euo pipefail
cd "$(dirname "$0")"

# The proposals give wasm what baseline x86-64 and arm64 have: 128-bit vectors and fast copies.
read -ra flags <<<"$(cat flags) -msimd128 -mbulk-memory -mnontrapping-fptoint -msign-ext"
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
clang=(clang --target=wasm32-wasi)

"${clang[@]}" -c -DFLAGS="\"${flags[*]}\"" stamp.c -o "$work/stamp.o"
for source in */*.c; do
  module=${source%.c}.wasm
  model=reactor
  [[ $source == wasi/* ]] && model="command"
  "${clang[@]}" "${flags[@]}" -Wall -Wextra -Werror -c "$source" -o "$work/case.o"
  # Linking without -O keeps clang from running wasm-opt where that happens to be installed.
  "${clang[@]}" -mexec-model="$model" -Wl,--strip-debug "$work/case.o" "$work/stamp.o" -o "$work/case.wasm"
  if [[ ${1:-} == --check ]]; then
    cmp "$work/case.wasm" "$module"
  else
    install -m 644 "$work/case.wasm" "$module"
  fi
done
