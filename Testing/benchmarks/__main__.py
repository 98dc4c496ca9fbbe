"""Each module here with a `run()` that yields rows is a topic. It may name its own COLUMNS."""

import importlib
import os
import pkgutil
import platform
import sys
from pathlib import Path

topics = [m.name for m in pkgutil.iter_modules([str(Path(__file__).parent)]) if not m.name.startswith("_")]
print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
for topic in sys.argv[1:] or topics:
    if topic not in topics:
        sys.exit(f"No benchmark is called {topic}. Choose from {', '.join(topics)}.")
    module = importlib.import_module(f"benchmarks.{topic}")
    columns = getattr(module, "COLUMNS", ("Work", "Measured", "Target"))
    print(f"\n## {topic}\n\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for row in module.run():
        print("| " + " | ".join(row) + " |", flush=True)
