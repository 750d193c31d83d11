#!/usr/bin/env bash
# Runs flatir's tests and golden cases on this machine's card, compares the card with the simulator
# bit for bit, and writes one report.
#
#   run.sh [--rehearse] [REPORT]    --rehearse puts the simulator in the card's place
#
# TIME_LIMIT is the seconds that one test program or one case may take.
set -uo pipefail
here=$(cd "$(dirname "$0")" && pwd)
device=cuda
if [[ ${1:-} == --rehearse ]]; then
  device=sim
  shift
fi
report=${1:-report.txt}
limit=${TIME_LIMIT:-300}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

export LD_LIBRARY_PATH=$here/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}:${CUDA_HOME:-/usr/local/cuda}/lib64
export FLATIR_SOURCE_DIR=$here/source FLATIR_EXTERNAL_DATA=${FLATIR_EXTERNAL_DATA:-} FLATIR_CACHE=$scratch
export FLATIR_TEST_DEVICE=${device/cuda/auto}

passed=0
failed=0
summary=

# step NAME COMMAND...
step() {
  local name=$1 verdict=ok
  shift
  printf '\n==== %s\n' "$name"
  if "$@"; then
    passed=$((passed + 1))
  else
    verdict="FAILED with status $?"
    failed=$((failed + 1))
  fi
  summary+="$name: $verdict"$'\n'
  echo "$name: $verdict" >&3
  [[ $verdict == ok ]]
}

first_launch() {
  timeout "$limit" "$here/flatir" run "$here/source/golden/cases/simt/axpy.py" --func axpy \
    --device "$device" a=2 'X=[1,2]' 'Y=[3,4]' --out Y=- | grep -Fx 'Y = [5.0, 8.0]'
}

run_all() {
  date -u
  uname -srm
  [[ $device == sim ]] && echo "A rehearsal: nothing in this report ran on a card."
  [[ $device == cuda ]] && command -v nvidia-smi >/dev/null && nvidia-smi
  # Without this the tests would quietly fall back on the simulator, and pass.
  step "a first launch" first_launch || return
  for program in "$here"/tests/*; do
    step "${program##*/}" timeout --kill-after 10 "$limit" "$program" --gtest_brief=1
  done
  step "golden cases, compared with the simulator" "$here/flatir" test "$here/source/golden/cases" \
    --device "$device" --compare --verbose --jobs 1 --timeout "$limit"
}

{
  run_all
  printf '\n==== summary\n%s%d passed, %d failed\n' "$summary" "$passed" "$failed"
} 3>&1 >"$report" 2>&1 || exit
echo "$passed passed, $failed failed"
echo "The report is in $report."
((failed == 0))
