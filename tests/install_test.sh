#!/usr/bin/env bash
# install_test.sh SOURCE_FOLDER BUILD_FOLDER [CMAKE_OPTION...]: installs flatir, and builds and tests
# the manual's example project against that, away from the checkout.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

cmake --install "$2" --prefix installed >/dev/null
mv installed moved
test -f moved/share/flatir/tree.fbs
cp -r "$1/examples/project" project
cp -r "$1/golden/cases/tvm" project/kernels
cmake -S project -B build -DCMAKE_PREFIX_PATH="$PWD/moved" "${@:3}"
cmake --build build
ctest --test-dir build --output-on-failure --no-tests=error
