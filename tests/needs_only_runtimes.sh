#!/usr/bin/env bash
# needs_only_runtimes.sh FILE...: fails if one of these programs and libraries needs a library other
# than the C and C++ runtimes, a sanitizer's, or flatir's own libcuda.
set -euo pipefail
allowed='^(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|asan|ubsan|cuda))\.so'
status=0
for file in "$@"; do
  needed=$(readelf --dynamic "$file" | sed -n 's/.*(NEEDED).*\[\(.*\)\]$/\1/p')
  if others=$(grep -vE "$allowed" <<<"$needed"); then
    echo "$file needs ${others//$'\n'/, }" >&2
    status=1
  fi
done
exit $status
