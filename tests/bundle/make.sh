#!/usr/bin/env bash
# make.sh BUILD BUNDLE: gathers what run.sh needs on a machine that has only the NVIDIA driver and
# the CUDA 13 libraries. Run it from the root of the checkout, after a build.
set -euo pipefail
build=$1
bundle=$2
limit_mib=50

rm -rf "$bundle"
mkdir -p "$bundle"/{tests,lib,source}
install -m 755 tests/bundle/run.sh "$bundle/run.sh"
install -m 644 bench/peers/attention_time.py "$bundle"
install --strip "$build/flatir" "$bundle"
# The other test programs never reach a card.
install --strip "$build"/*/{cli,engine,golden,runtime,whole}_tests "$bundle/tests"

# What the tests read, at the paths it has in the checkout.
find . -path ./build -prune -o -type f \
  \( -path '*/cases/*' -o -path '*/kernels/*' -o -path '*/frozen/*' -o -path './bench/gemm/*' \) -print0 |
  xargs -0 cp --parents --target-directory "$bundle/source"
# These take their references from NumPy, which the other machine need not have.
rm -r "$bundle/source/golden/cases/python"
ln -s source/bench/gemm "$bundle/suite"

# Every shared library but the C library's own, and NVIDIA's.
ldd "$bundle/flatir" "$bundle"/tests/* | awk '$2 == "=>" { print $1, $3 }' | sort -u |
  grep -Ev '^lib(c|m|dl|rt|pthread|cuda|nvrtc[^.]*|cublas[^.]*)\.so' |
  while read -r name path; do cp "$path" "$bundle/lib/$name"; done

size_mib=$(du -sm "$bundle" | cut -f1)
if ((size_mib >= limit_mib)); then
  echo "$bundle takes $size_mib MiB, and must stay under $limit_mib" >&2
  exit 1
fi
echo "$bundle takes $size_mib MiB. Copy it to a machine with a card, and run its run.sh."
