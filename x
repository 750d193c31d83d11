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
  clients [OPTION...]  test `flatir exec` with PyTorch and Triton, which take 5 GB; options go to pytest
  bench [OPTION...]    run the benchmarks; options go to Google Benchmark
  gemm [OPTION...]     `flatir bench`: time a suite or a script, or with no GPU inspect it; see --help
  peers [OPTION...]    check against Triton, CUB, TVM and tirx-kernels, and time TVM; needs nvcc.
                       With a card, also time attention beside PyTorch's
  fuzz READER [OPTION...]
                       fuzz the reader of a module, script, ptx, image (fatbins and cubins) or npy;
                       options go to libFuzzer
  wheel [PYTHON]       build a manylinux wheel into build/wheels, and try it in a new environment
  gpu-bundle           make build/gpu-bundle, to run the tests on a machine with a card
  lint [FILE...]       check format and style; FILEs narrow clang-tidy, the slow part
  fmt                  format the sources
  reference            regenerate the stubs for editors, and docs/reference/

PRESET=debug or PRESET=sanitizers picks another build than release.
CMAKE_ARGS holds more options for configuring. Missing packages are installed with apt.
END
}

preset=${PRESET:-release}
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
out=build/$preset
reconfigure=false

# The sanitizers swell each frame, and the tests go to the limits of nesting.
[[ $preset != sanitizers ]] || ulimit -s 262144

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

install_build_packages() {
  install_missing g++ cmake ninja-build python3-pip flatbuffers-compiler libflatbuffers-dev \
    libfmt-dev libexpected-dev libdlpack-dev libxxhash-dev libcli11-dev libtomlplusplus-dev \
    nlohmann-json3-dev libgtest-dev libgmock-dev libbenchmark-dev librapidcheck-dev \
    libzstd-dev liblz4-dev python3-flatbuffers
}

configure() {
  install_build_packages
  local options
  read -ra options <<<"${CMAKE_ARGS:-}"
  if [[ ! -f $out/build.ninja ]] || $reconfigure || ((${#options[@]})); then
    cmake --preset "$preset" "${options[@]}"
  fi
}

build() {
  configure
  cmake --build --preset "$preset" --parallel "$jobs" --target "${@:-all}"
}

# make_venv FOLDER REQUIREMENTS [PYTHON]
make_venv() {
  [[ $1/installed -nt $2 ]] && return
  install_missing python3-venv
  "${3:-python3}" -m venv "$1"
  "$1/bin/pip" install --quiet --disable-pip-version-check -r "$2"
  touch "$1/installed"
}

# Linters, and what building and testing the Python package needs.
install_venv() {
  install_missing python3-dev
  make_venv build/venv python/requirements.txt
}

# A sanitized extension cannot be imported, so only the release build has the Python package.
build_with_python() {
  if [[ $preset == release || $preset == lint ]]; then
    install_venv
    CMAKE_ARGS+=" -DFLATIR_PYTHON=ON -DPython_EXECUTABLE=$PWD/build/venv/bin/python"
  fi
  build "$@"
}

install_linters() {
  install_missing git clang-format-19 clang-tidy-19 shellcheck
  install_venv
  PATH=$PWD/build/venv/bin:$PATH
}

# CMake looks for OpenBLAS only while configuring, which may have happened before it was installed.
bench() {
  install_missing libopenblas-dev
  reconfigure=true
  build flatir_bench
  "$out/flatir_bench" "$@"
}

clients() {
  build_with_python flatir_python
  make_venv build/clients tests/exec/clients/requirements.txt
  FLATIR=$PWD/$out/flatir PYTHONPATH=$PWD/$out/python \
    build/clients/bin/python -B -m pytest -p no:cacheprovider tests/exec/test_clients.py "$@"
}

# wheel [PYTHON]
wheel() {
  local python=${1:-python3} stage=build/wheel-stage
  install_build_packages
  install_missing python3-dev
  make_venv build/wheel-tools tests/wheel/tools.txt
  rm -rf $stage
  "$python" -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir $stage/plain .
  PATH=$PWD/build/wheel-tools/bin:$PATH auditwheel repair --wheel-dir $stage $stage/plain/*.whl
  tests/wheel/try.sh $stage/*.whl "$python"
  install -v -m 644 -D -t build/wheels $stage/*.whl
}

# newer_peers PYTHON
newer_peers() {
  make_venv build/tirx bench/peers/tirx_requirements.txt "$1"
  build/tirx/bin/python bench/peers/tirx_round_trip.py "$out/flatir"
  build/tirx/bin/python bench/peers/from_tvm.py "$out/flatir"

  make_venv build/corpus bench/peers/corpus_requirements.txt "$1"
  # The package asks for PyTorch and more, which only its own tests use.
  build/corpus/bin/pip install --quiet --disable-pip-version-check --no-deps \
    tirx-kernels==0.1.2.post1
  build/corpus/bin/python bench/peers/from_tvm.py "$out/flatir"
  build/corpus/bin/python bench/peers/tirx_build.py "$out/flatir"
  build/corpus/bin/python bench/peers/tirx_run.py "$out/flatir"
  build/corpus/bin/python bench/peers/tirx_time.py "$out"
}

peers() {
  build flatir flatir_bench
  make_venv build/peers bench/peers/requirements.txt
  export PYTHONDONTWRITEBYTECODE=1 TRITON_CACHE_DIR=$PWD/build/peers/triton-cache
  build/peers/bin/python bench/peers/simulator.py "$out/flatir" "$@"
  build/peers/bin/python bench/peers/cub_run.py "$out"
  build/peers/bin/python bench/peers/tvm_printouts.py "$out/flatir"
  build/peers/bin/python bench/peers/from_tvm.py "$out/flatir"
  local newer
  if newer=$(command -v python3.12 || command -v python3.13) && "$newer" -c ''; then
    newer_peers "$newer"
  else
    echo "Skipping apache-tvm-tirx and tirx-kernels, which need python3.12 or 3.13 on the PATH." >&2
  fi
  build/peers/bin/python bench/peers/compile_time.py "$out"
  build/peers/bin/python bench/peers/format_time.py "$out"
  if "$out/flatir" bench rms-norm M=1 N=8 --needs-card &>/dev/null; then
    make_venv build/torch bench/peers/torch_requirements.txt
    build/torch/bin/python bench/peers/attention_time.py "$out/flatir"
  else
    echo "Skipping attention beside PyTorch, which needs a card." >&2
  fi
}

fuzz() {
  local reader=${1:?say which reader: module, script, ptx, image or npy} preset=fuzz out=build/fuzz
  install_missing clang-19 libclang-rt-19-dev
  build "fuzz_$reader"
  mkdir -p "$out/corpus/$reader"
  "$out/fuzz_$reader" -artifact_prefix="$out/" -max_total_time=900 -timeout=120 "${@:2}" \
    "$out/corpus/$reader" "tests/readers/corpus/$reader"
}

sources() { git ls-files --cached --others --exclude-standard -- "$@"; }
each() { xargs --no-run-if-empty --delimiter '\n' "$@"; }

# tests/released/ holds programs as they were released, which must not be changed.
cpp_sources() { sources '*.c' '*.cc' '*.h' ':!:tests/released/*'; }

# Kernel scripts only look like Python: they are flatir's input, and live in these folders.
python_sources() {
  sources '*.py' '*.pyi' ':!:*/cases/*' ':!:*/kernels/*' ':!:*/frozen/*' ':!:*/corpus/*' \
    ':!:bench/gemm/*' ':!:script/library/*' "$@"
}

# Ours, as pyproject.toml lists them for pyright: neither Python nor another compiler's printouts.
kernel_scripts() {
  sources 'bench/gemm/*.py' 'bench/kernels/*.py' 'golden/cases/*.py' \
    ':!:golden/cases/python/*' ':!:golden/cases/tvm/*'
}

# The tutorial's recipe for GitHub Actions. Debian has no package of actionlint.
lint_workflow() {
  PATH=$PATH:$PWD/build/actionlint/bin
  if ! command -v actionlint >/dev/null; then
    if ! command -v micromamba >/dev/null; then
      echo "Skipping the tutorial's workflow, which needs actionlint or micromamba." >&2
      return
    fi
    micromamba create --quiet --yes --prefix "$PWD/build/actionlint" -c conda-forge actionlint=1.7
  fi
  awk '/^```/ { inside = /^```yaml/; next } inside' docs/tutorial.md | actionlint -
}

lint() {
  install_linters
  cpp_sources | each clang-format-19 --dry-run --Werror
  cpp_sources | each python3 tests/lint/check_try.py
  sources x .ci/run '*.sh' | each shellcheck
  python_sources | each ruff check
  python_sources | each ruff format --check
  lint_workflow
  # mypy takes a module or its stub, and not both.
  python_sources ':!:tests/exec/*' ':!:tests/lint/stubs/*' ':!:python/flatir/script.py' \
    ':!:python/flatir/pieces.py' ':!:tests/wheel/*' | each mypy
  kernel_scripts | each ruff check
  PYRIGHT_PYTHON_IGNORE_WARNINGS=1 pyright # or it would ask PyPI for its latest version
  # clang-tidy needs each file's flags, and CMake lists the OpenBLAS benchmark only if it finds that.
  install_missing libopenblas-dev
  local preset=lint out=build/lint
  build_with_python flatir_schema # clang-tidy reads the generated headers
  sources "${@:-*.cc}" ':!:tests/released/*' | each -n 1 -P "$jobs" clang-tidy-19 --quiet -p "$out"
}

format() {
  install_linters
  cpp_sources | each clang-format-19 -i
  python_sources | each ruff format
}

command=${1:-help}
shift || true
case $command in
  demo) build flatir_demo; "$out/flatir_demo" "$@" ;;
  build) build "$@" ;;
  test) build_with_python; ctest --preset "$preset" --parallel "$jobs" "$@" ;;
  clients) clients "$@" ;;
  bench) bench "$@" ;;
  gemm) build flatir_gemm; "$out/flatir_gemm" "$@" ;;
  peers) peers "$@" ;;
  fuzz) fuzz "$@" ;;
  wheel) wheel "$@" ;;
  gpu-bundle) build; tests/bundle/make.sh "$out" build/gpu-bundle ;;
  lint) lint "$@" ;;
  fmt) format ;;
  reference) build flatir flatir_rows; python3 -B script/reference/generate.py "$out" ;;
  help | -h | --help) usage ;;
  *) usage >&2; exit 2 ;;
esac
