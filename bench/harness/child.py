"""The process in which `peer.measure` runs a peer."""

import importlib
import json
import os
import sys
from pathlib import Path

from harness.peer import Trial

module, function, base, runs, arguments = json.loads(sys.argv[1])
trial = Trial(Path(base), runs)
rows = getattr(importlib.import_module(module), function)(trial, *arguments)
Path(base, "result.json").write_text(json.dumps([min(trial.seconds), rows]))
# Some peers' native threads abort the interpreter's shutdown.
os._exit(0)
