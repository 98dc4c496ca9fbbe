"""The `Slicer` program of the host: it loads modules and runs a script, with the application's own options."""

import argparse
import sys
import tempfile
from pathlib import Path

from host import application

parser = argparse.ArgumentParser(prog="Slicer")
parser.add_argument("--no-splash", action="store_true")
parser.add_argument("--no-main-window", action="store_true")
parser.add_argument("--additional-module-paths", nargs="*", default=[])
parser.add_argument("--python-script", type=Path, required=True)
parser.add_argument("words", nargs="*")
options = parser.parse_args()

with tempfile.TemporaryDirectory() as home:
    application.start(Path(home), mainWindow=not options.no_main_window)
    for folder in options.additional_module_paths:
        application.loadModules(folder)
    sys.argv = [str(options.python_script), *options.words]
    exec(options.python_script.read_text(encoding="ascii"), {"__name__": "__main__"})
sys.exit("The script did not call sys.exit, so Slicer would run on for ever.")
