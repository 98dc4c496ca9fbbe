"""The worker process: `PythonSlicer WorkerMain.py FOLDER` does what FOLDER/request.json asks.

It adds a line to FOLDER/progress.jsonl for each step, and ends by writing a `Reply` to FOLDER/reply.json.
"""

import json
import os
import pkgutil
import shutil
import sys
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

REQUEST_FILE, PROGRESS_FILE, REPLY_FILE = "request.json", "progress.jsonl", "reply.json"


@dataclass(frozen=True)
class Reply:
    status: Literal["done", "cases failed", "refused", "lacks package", "out of memory", "crashed"]
    message: str = ""  # for the user: what was found, or why nothing was
    package: str = ""  # the one that is lacking


def _leaveWith(slicerPid: int, folder: Path) -> None:
    """If Slicer is killed, nobody else will stop the job or remove the patient's images."""
    from ProstateCADLib.worker.Processes import isAlive, killTree

    while isAlive(slicerPid):
        time.sleep(0.2)
    shutil.rmtree(folder, ignore_errors=True)
    killTree(os.getpid() if sys.platform == "win32" else os.getpgrp())


def _runWords(words: list[str], progress: Callable[[float, str], None]) -> Reply:
    from prostatecad.cli.parser import parse
    from prostatecad.job import execute

    try:
        asked = parse(words)
    except SystemExit:  # after --help or --version
        return Reply("done")
    result = execute(
        asked.command, asked.inputs, asked.settings, asked.output, progress=progress, figures=asked.figures
    )
    message = "\n".join([*result.lines(), f"Results are in {asked.output}"])
    return Reply("cases failed" if result.failed else "done", message)


def _answer(request: dict[str, Any], folder: Path, progress: Callable[[float, str], None]) -> Reply:
    from prostatecad.errors import InputError
    from prostatecad.process import dedicate_process

    dedicate_process()
    try:
        if "words" in request:
            return _runWords(request["words"], progress)
        pkgutil.resolve_name(request["function"])(folder, progress, **request["arguments"])
        return Reply("done")
    except InputError as error:
        return Reply("refused", str(error))
    except MemoryError:
        return Reply("out of memory")
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and not request["packages"]:
            return Reply("lacks package", package=error.name or "")
        traceback.print_exc()
        return Reply("crashed", f"{type(error).__name__}: {error}")


def main(folder: Path) -> None:
    request = json.loads((folder / REQUEST_FILE).read_text(encoding="utf-8"))
    # In place of this script's folder. The launcher overrides a PYTHONPATH given to it, so it is set from here.
    paths = [*request["packages"], str(Path(__file__).resolve().parents[2])]
    sys.path[:1] = paths
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*paths, os.environ.get("PYTHONPATH")]))
    threading.Thread(target=_leaveWith, args=(request["slicerPid"], folder), daemon=True).start()
    with (folder / PROGRESS_FILE).open("a", encoding="utf-8") as log:
        reply = _answer(
            request, folder, lambda done, step: print(json.dumps([float(done), step]), file=log, flush=True)
        )
    (folder / REPLY_FILE).write_text(json.dumps(asdict(reply)), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
