"""`prostatecad ...`: exit status 0 when done, 1 when some cases failed, 2 when the input was refused."""

import contextlib
import logging
import os
import sys
from collections.abc import Iterator, Sequence

from prostatecad.cli.parser import parse
from prostatecad.errors import InputError
from prostatecad.job import execute
from prostatecad.process import dedicate_process
from prostatecad.progress import Progress


def main(words: Sequence[str] | None = None, progress: Progress | None = None) -> int:
    """Run a command. Without a `progress` callback, a bar is drawn when stderr is a terminal."""
    # Where the home folder is full or read-only, matplotlib does without its cache, and would warn of that.
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    if words is None:
        dedicate_process()
    try:
        request = parse(sys.argv[1:] if words is None else words)
        with contextlib.nullcontext(progress) if progress else _terminal_bar() as report:
            result = execute(
                request.command,
                request.inputs,
                request.settings,
                request.output,
                progress=report,
                figures=request.figures,
            )
    except InputError as error:
        print(f"prostatecad: {error}", file=sys.stderr)
        return 2
    except MemoryError:
        print("prostatecad: There is not enough memory for this input. Crop it, or free some.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("prostatecad: stopped.", file=sys.stderr)
        return 130
    _show("\n".join([*result.lines(), f"Results are in {request.output}"]))
    return 1 if result.failed else 0


def _show(text: str) -> None:
    """The result is written by now, so neither a closed pipe nor a narrow encoding may fail the run."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more as it exits


@contextlib.contextmanager
def _terminal_bar() -> Iterator[Progress]:
    from tqdm import tqdm  # Slicer lacks it, and brings its own callback

    layout = "{percentage:3.0f}% |{bar:24}| {elapsed} {desc}"
    with tqdm(total=1.0, bar_format=layout, disable=None, leave=False) as bar:

        def report(fraction: float, step: str) -> None:
            bar.n = min(fraction, 1.0)
            bar.set_description_str(step)

        yield report
