"""Python imports this at its start, since `flatir exec` puts this folder first on PYTHONPATH."""

import importlib.machinery
import importlib.util
import os
import sys

import flatir_exec

flatir_exec.install()

# This file hides any other of its name, which must still run.
_others = [path for path in sys.path if os.path.abspath(path) != os.path.dirname(__file__)]
_hidden = importlib.machinery.PathFinder.find_spec("sitecustomize", _others)
if _hidden is not None and _hidden.loader is not None:
    sys.modules["sitecustomize"] = importlib.util.module_from_spec(_hidden)
    _hidden.loader.exec_module(sys.modules["sitecustomize"])
