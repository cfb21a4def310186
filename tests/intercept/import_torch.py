"""Loads the backends as `import torch` does. Any arguments are then run as a child."""

import subprocess
import sys
from importlib.metadata import entry_points

for entry in entry_points(group="torch.backends"):
    entry.load()()
if sys.argv[1:]:
    subprocess.run(sys.argv[1:], check=True)
