#!/usr/bin/env bash
# The everyday commands, as thin wrappers around CMake's presets.
set -euo pipefail
cd "$(dirname "$0")"

usage() {
  cat <<'END'
usage: ./x COMMAND [ARGUMENT...]

  demo                 run a tensor-core GEMM, on a GPU or else the simulator
  build [TARGET...]    build everything, leaving the program at build/release/flatir
  test [OPTION...]     build and run the tests; options go to ctest
  bench [OPTION...]    run the benchmarks; options go to Google Benchmark
  peers [OPTION...]    check the simulator against Triton and Apache TVM, and race TVM; needs nvcc
  gpu-bundle           make build/gpu-bundle, to run the tests on a machine with a card
  lint [FILE...]       check format and style; FILEs narrow clang-tidy, the slow part
  fmt                  format the sources

PRESET=debug or PRESET=sanitizers picks another build than release.
CMAKE_ARGS holds more options for configuring. Missing packages are installed with apt.
END
}

preset=${PRESET:-release}
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
out=build/$preset

install_missing() {
  command -v dpkg-query >/dev/null || return 0
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing missing packages: ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

configure() {
  install_missing g++ cmake ninja-build python3-pip flatbuffers-compiler libflatbuffers-dev \
    libfmt-dev libexpected-dev libdlpack-dev libxxhash-dev libcli11-dev libtomlplusplus-dev \
    nlohmann-json3-dev libgtest-dev libgmock-dev libbenchmark-dev librapidcheck-dev \
    python3-flatbuffers
  local options
  read -ra options <<<"${CMAKE_ARGS:-}"
  if [[ ! -f $out/build.ninja ]] || ((${#options[@]})); then
    cmake --preset "$preset" "${options[@]}"
  fi
}

build() {
  configure
  cmake --build --preset "$preset" --parallel "$jobs" --target "${@:-all}"
}

install_linters() {
  install_missing git clang-format-19 clang-tidy-19 shellcheck python3-venv
  if [[ ! -x build/linters/bin/mypy ]]; then
    python3 -m venv build/linters
    build/linters/bin/pip install --quiet --disable-pip-version-check ruff==0.17.5 mypy==2.4.1
  fi
  PATH=$PWD/build/linters/bin:$PATH
}

peers() {
  build flatir flatir_bench
  if [[ ! -f build/peers/installed || bench/peers/requirements.txt -nt build/peers/installed ]]; then
    install_missing python3-venv
    python3 -m venv build/peers
    build/peers/bin/pip install --quiet --disable-pip-version-check -r bench/peers/requirements.txt
    touch build/peers/installed
  fi
  export PYTHONDONTWRITEBYTECODE=1 TRITON_CACHE_DIR=$PWD/build/peers/triton-cache
  build/peers/bin/python bench/peers/simulator.py "$out/flatir" "$@"
  build/peers/bin/python bench/peers/compile_time.py "$out"
}

sources() { git ls-files --cached --others --exclude-standard -- "$@"; }
each() { xargs --no-run-if-empty --delimiter '\n' "$@"; }

# Kernel scripts only look like Python: they are flatir's input, and live in these folders.
python_sources() { sources '*.py' '*.pyi' ':!:*/cases/*' ':!:*/kernels/*' ':!:*/frozen/*' ':!:bench/gemm/*' ':!:ir/script/*'; }

lint() {
  install_linters
  sources '*.cc' '*.h' | each clang-format-19 --dry-run --Werror
  sources x .ci/run '*.sh' | each shellcheck
  python_sources | each ruff check
  python_sources | each ruff format --check
  python_sources | each mypy
  build # clang-tidy reads the generated headers
  sources "${@:-*.cc}" | each -n 1 -P "$jobs" clang-tidy-19 --quiet -p "$out"
}

format() {
  install_linters
  sources '*.cc' '*.h' | each clang-format-19 -i
  python_sources | each ruff format
}

command=${1:-help}
shift || true
case $command in
  demo) build flatir_demo; "$out/flatir_demo" "$@" ;;
  build) build "$@" ;;
  test) build; ctest --preset "$preset" --parallel "$jobs" "$@" ;;
  bench) install_missing libopenblas-dev; build flatir_bench; "$out/flatir_bench" "$@" ;;
  peers) peers "$@" ;;
  gpu-bundle) build; golden/bundle/make.sh "$out" build/gpu-bundle ;;
  lint) lint "$@" ;;
  fmt) format ;;
  help | -h | --help) usage ;;
  *) usage >&2; exit 2 ;;
esac
