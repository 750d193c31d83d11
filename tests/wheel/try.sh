#!/usr/bin/env bash
# try.sh REQUIREMENT [PYTHON]: installs flatir into a new environment, and uses it as a newcomer
# would, away from the checkout and with no CUDA toolkit on the path. REQUIREMENT is anything that
# pip takes, such as a wheel or git+file://FOLDER.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"${2:-python3}" -m venv "$scratch/venv"
export PATH=$scratch/venv/bin:/usr/bin:/bin
unset CUDA_HOME CUDA_PATH LIBRARY_PATH LD_LIBRARY_PATH PYTHONPATH
pip install --quiet --disable-pip-version-check "${1:?say what to install}" \
  -r "$root/tests/wheel/requirements.txt"

cd "$scratch"
cp "$root"/tests/wheel/*.py "$root/bench/kernels/blackwell_tile.py" .
cp -r "$root/golden/cases/tvm" kernels
package=$(echo "$scratch"/venv/lib/*/site-packages/flatir)
"$root/tests/needs_only_runtimes.sh" "$package"/{flatir,_core*.so,exec/lib*}

export HOME=$scratch FLATIR_CACHE=$scratch/cache CUDA_VISIBLE_DEVICES=''
python --version
pytest -v --flatir-cases kernels --flatir-deny-warnings kernels installed.py
