#!/usr/bin/env bash
# Runs flatir's tests and golden cases on this machine's card, compares the card with the simulator
# bit for bit, times the card's GEMM against cuBLAS, and writes one report, within eight minutes.
#
#   run.sh [--rehearse] [REPORT]    --rehearse puts the simulator in the card's place
#
# TIME_LIMIT is the seconds that all of it may take. The timings are also saved as REPORT.json and
# REPORT.svg.
set -uo pipefail
here=$(cd "$(dirname "$0")" && pwd)
device=cuda
if [[ ${1:-} == --rehearse ]]; then
  device=sim
  shift
fi
report=${1:-report.txt}
limit=${TIME_LIMIT:-470}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

export LD_LIBRARY_PATH=$here/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}:${CUDA_HOME:-/usr/local/cuda}/lib64
export PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin
export FLATIR_SOURCE_DIR=$here/source FLATIR_EXTERNAL_DATA=${FLATIR_EXTERNAL_DATA:-} FLATIR_CACHE=$scratch
export FLATIR_TEST_DEVICE=${device/cuda/auto}

gemms=$here/source/bench/gemm
small_gemm=(M=300 N=264 K=328 A=randn B=randn D=zeros)
declare -A sweeps=(
  [sm_80]='--sweep TILE_M=64,128 --sweep TILE_K=32,64 --sweep STAGES=3,4'
  [sm_90a]='--sweep TILE=None,(128,256,1),(128,192,2),(128,128,2) --sweep GROUP=4,8'
  [sm_100a]='--sweep TILE_N=128,256 --sweep STAGES=4,6 --sweep GROUP=4,8'
)

passed=0
failed=0
summary=

# step NAME PERCENT COMMAND...: no step takes more than its share of the time, or runs past the end.
step() {
  local name=$1 seconds=$((limit * $2 / 100)) verdict=ok
  shift 2
  ((seconds < limit - SECONDS)) || seconds=$((limit - SECONDS))
  printf '\n==== %s\n' "$name"
  if ((seconds > 0)) && timeout --kill-after 5 "$seconds" "$@"; then
    passed=$((passed + 1))
  else
    verdict="FAILED with status $?, of $seconds seconds allowed"
    failed=$((failed + 1))
  fi
  summary+="$name: $verdict"$'\n'
  echo "$name: $verdict" >&3
  [[ $verdict == ok ]]
}

# The oldest target's kernel runs on every card, and each other on its own generation.
gemm_of_card() {
  local target
  for target in sm_100a sm_90a sm_80; do
    "$here/flatir" run "$gemms/$target.py" --device "$device" "${small_gemm[@]}" &>/dev/null && break
  done
  echo "$target"
}

run_all() {
  date -u
  uname -srm
  [[ $device == sim ]] && echo "A rehearsal: nothing in this report ran on a card."
  [[ $device == cuda ]] && command -v nvidia-smi >/dev/null && nvidia-smi
  # Without this the tests would quietly fall back on the simulator, and pass.
  step "a first launch" 10 "$here/flatir" run "$here/source/golden/cases/simt/axpy.py" --func axpy \
    --device "$device" a=2 'X=[1,2]' 'Y=[3,4]' --out Y=- || return
  for cases in golden/cases bench/gemm; do
    step "$cases, compared with the simulator" 15 "$here/flatir" test "$here/source/$cases" \
      --device "$device" --compare --deny-warnings --verbose --jobs 4 --timeout 60
  done

  local target sweep benchmark
  target=$(gemm_of_card)
  read -ra sweep <<<"${sweeps[$target]}"
  benchmark=("$here/flatir_gemm" "$gemms/$target.py")
  if [[ $device == sim ]]; then
    step "$target.py, inspected" 15 "${benchmark[@]}" --shape 256 "${sweep[@]}"
  else
    step "$target.py against cuBLAS" 20 "${benchmark[@]}" --needs-card \
      "--benchmark_out=$report.json" --chart "$report.svg"
    step "$target.py, swept" 30 "${benchmark[@]}" --needs-card "${sweep[@]}"
  fi
  if [[ $device == cuda ]] && command -v compute-sanitizer >/dev/null; then
    for tool in memcheck synccheck; do
      step "$target.py under $tool" 10 compute-sanitizer --tool "$tool" --error-exitcode 1 \
        "$here/flatir" run "$gemms/$target.py" --device cuda "${small_gemm[@]}"
    done
  fi
  for program in "$here"/tests/*; do
    step "${program##*/}" 25 "$program" --gtest_brief=1
  done
}

{
  run_all
  printf '\n==== summary\n%s%d passed, %d failed\n' "$summary" "$passed" "$failed"
} 3>&1 >"$report" 2>&1 || exit
echo "$passed passed, $failed failed"
echo "The report is in $report."
((failed == 0))
