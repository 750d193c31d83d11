#!/usr/bin/env bash
# Runs one part of flatir's checks and timings on this machine's card, and writes a report. No part
# takes more than eight minutes.
#
#   run.sh [--rehearse] [--part NAME] [REPORT]    --rehearse puts the simulator in the card's place
#   run.sh --list                                 names the parts, of which the first is the default
#
# TIME_LIMIT is the seconds that a part may take. Timings, charts and tables are saved beside REPORT.
set -uo pipefail
here=$(cd "$(dirname "$0")" && pwd)
parts=(cases kernels tests gemm fp8 bf16 types others attention sweep)
part=${parts[0]}
device=cuda
while [[ ${1:-} == --* ]]; do
  case $1 in
    --rehearse) device=sim ;;
    --list) printf '%s\n' "${parts[@]}"; exit ;;
    --part) part=${2:-}; shift ;;
    *) echo "There is no option $1." >&2; exit 2 ;;
  esac
  shift
done
if [[ " ${parts[*]} " != *" $part "* ]]; then
  echo "The parts are: ${parts[*]}" >&2
  exit 2
fi
report=${1:-report.txt}
(($# > 0)) || [[ $part == "${parts[0]}" ]] || report=$part.txt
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
  [sm_90a]='--sweep SCHEDULE=cooperative,ping_pong,stream_k
            --sweep TILE=None,(128,256,2),(128,256,1),(128,128,2),(128,128,1),(64,256,2),(64,64,1)'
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

# compare NAME PERCENT FOLDER
compare() {
  step "$1, compared with the simulator" "$2" "$here/flatir" test "$here/source/$3" \
    --device "$device" --compare --deny-warnings --verbose --jobs "$(nproc)" --timeout "$limit"
}

# bench SUITE PERCENT [OPTION...]: a rehearsal hides the card, and so inspects the suite's kernels.
bench() {
  local command=("$here/flatir" bench "$1" "${@:3}")
  if [[ $device == sim ]]; then
    step "$1, inspected" "$2" env CUDA_VISIBLE_DEVICES= "${command[@]}"
  elif grep -q "^$1 .* $target" <<<"$("$here/flatir" bench --list)"; then
    step "$1, timed" "$2" "${command[@]}" -o "$report.$1.json" --chart "$report.$1.svg"
  else
    echo "The suite $1 has no kernel for $target."
  fi
}

part_cases() {
  # A difference here says that the simulator's assumption is wrong, and not a kernel.
  compare "the probes" 25 golden/cases/probes
  compare golden/cases 50 golden/cases
  bench gemm 25 --shard 1/6
}

part_kernels() {
  compare bench/gemm 75 bench/gemm
  [[ $device == cuda ]] && command -v compute-sanitizer >/dev/null || return 0
  for tool in memcheck synccheck; do
    step "$target.py under $tool" 12 compute-sanitizer --tool "$tool" --error-exitcode 1 \
      "$here/flatir" run "$gemms/$target.py" --device cuda "${small_gemm[@]}"
  done
}

part_tests() {
  for program in "$here"/tests/*; do
    step "${program##*/}" 40 "$program" --gtest_brief=1
  done
}

part_others() {
  for suite in split-k int4 grouped rms-norm; do bench "$suite" 30; done
}

part_types() {
  for suite in fp8-blocks mxfp8 nvfp4 int8 tf32; do bench "$suite" 35; done
}

part_attention() {
  for suite in attention causal-attention; do bench "$suite" 15; done
  if [[ $device == cuda ]] && python3 -c 'import torch' 2>/dev/null; then
    step "attention beside PyTorch" 70 python3 "$here/attention_time.py" "$here/flatir"
  else
    echo "Attention was not timed beside PyTorch, which needs a card and the package torch."
  fi
}

part_sweep() {
  local sweep
  read -rd '' -a sweep <<<"${sweeps[$target]}"
  if [[ $device == sim ]]; then
    step "$target.py, swept" 100 env CUDA_VISIBLE_DEVICES= "$here/flatir" bench "$gemms/$target.py" \
      --shape 256 "${sweep[@]}"
  else
    bench gemm 100 --sample 0.005 --table "$report.tables" "${sweep[@]}"
  fi
}

run_all() {
  date -u
  uname -srm
  [[ $device == sim ]] && echo "A rehearsal: nothing in this report ran on a card."
  [[ $device == cuda ]] && command -v nvidia-smi >/dev/null && nvidia-smi
  # Without this the tests would quietly fall back on the simulator, and pass.
  step "a first launch" 10 "$here/flatir" run "$here/source/golden/cases/simt/axpy.py" --func axpy \
    --device "$device" a=2 'X=[1,2]' 'Y=[3,4]' --out Y=- || return
  target=$(gemm_of_card)
  if declare -F "part_$part" >/dev/null; then
    "part_$part"
  else
    bench "$part" 100
  fi
}

{
  run_all
  printf '\n==== summary\n%s%d passed, %d failed\n' "$summary" "$passed" "$failed"
} 3>&1 >"$report" 2>&1 || exit
echo "$passed passed, $failed failed"
echo "The report is in $report."
((failed == 0))
