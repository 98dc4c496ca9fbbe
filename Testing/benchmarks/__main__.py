"""Each module here with a `run()` that yields (work, figure, target) rows is a topic."""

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
    print(f"\n## {topic}\n\n| Work | Measured | Target |\n|---|---|---|")
    for row in importlib.import_module(f"benchmarks.{topic}").run():
        print("| " + " | ".join(row) + " |", flush=True)
