#!/usr/bin/env bash
# format_test.sh FLATIR FLATC SCHEMA_FOLDER: what other tools rely on, tried with flatc alone.
set -euo pipefail
flatir=$1
flatc=$2
schema=$3
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

for frozen in "$schema"/frozen/v*; do
  echo "The schema still reads ${frozen##*/}."
  "$flatc" --conform "$frozen/module.fbs" "$schema/module.fbs"

  echo "Its frozen module survives JSON."
  "$flatc" --json --strict-json "$schema/module.fbs" -- "$frozen/every_node.ftir"
  "$flatc" --binary "$schema/module.fbs" every_node.json
  "$flatir" diff every_node.ftir "$frozen/every_node.py"
done

for python in python3 /usr/bin/python3 none; do
  "$python" -c 'import flatbuffers' 2>/dev/null && break
done
if [[ $python == none ]]; then
  echo "Skipping the Python example, which needs the flatbuffers package."
  exit 77
fi
"$flatc" --python -o generated "$schema"/*.fbs
export PYTHONPATH=generated

echo "flatir runs what Python wrote."
"$python" "$schema/examples/modules.py" write square.ftir
[[ $("$flatir" run square.ftir x=-12) == 144 ]]

echo "Python reads what flatir wrote."
"$flatir" print square.ftir | "$flatir" pack - -o ours.ftir
"$python" "$schema/examples/modules.py" read ours.ftir | grep "^square {'Binary': 1, .*'Return': 1, "
