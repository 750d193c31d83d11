#!/usr/bin/env bash
# install_test.sh SOURCE_FOLDER BUILD_FOLDER [CMAKE_OPTION...]: installs flatir, and builds and tests
# projects against that, away from the checkout: the manual's examples, and the programs in
# released/, which were written for an earlier release.
set -euo pipefail
options=("${@:3}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

build_and_test() {
  cmake -S "$1" -B "$1/build" -DCMAKE_PREFIX_PATH="$PWD/moved" "${options[@]}"
  cmake --build "$1/build"
  ctest --test-dir "$1/build" --output-on-failure --no-tests=error
}

cmake --install "$2" --prefix installed >/dev/null
mv installed moved
test -f moved/share/flatir/tree.fbs
CUDA_VISIBLE_DEVICES='' moved/bin/flatir bench split-k | grep "simulated: right"
if [[ -f $2/exec/libcuda.so.1 ]]; then
  moved/bin/flatir exec -- moved/bin/flatir test "$1/golden/cases" --filter axpy --device cuda -v |
    grep "ran on Simulated H100"
fi
test ! -e moved/include/flatir/ir/storage

cp -r "$1/examples/project" project
cp -r "$1/golden/cases/tvm" project/kernels
build_and_test project

if [[ -f $2/exec/libcuda.so.1 ]] && command -v nvcc >/dev/null; then
  cp -r "$1/examples/deploy" deploy
  build_and_test deploy
  allowed='lib(cuda|c|m|asan|ubsan)\.so|ld-linux'
  if readelf --dynamic deploy/build/multiply | grep NEEDED | grep -Ev "$allowed"; then exit 1; fi
fi

cp -r "$1/tests/released" released
mkdir released/project/kernels
cp "$1"/golden/cases/tvm/tile_gemm.* released/project/kernels
build_and_test released
