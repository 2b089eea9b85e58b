"""Runs each case beside its baseline and prints Markdown tables. README.md gives the methods."""

import argparse
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path

from benchmarks import curves, gpu_mix, planning, replay
from benchmarks.cases import auto_jobs, beside_ray, cold, idle, isolation, logs, placing, scale, searches
from benchmarks.rig import Options
from benchmarks.table import Row, as_markdown


def _planning(options: Options) -> str:
    """One planning cycle on 5,000 nodes beside 500."""
    return planning.as_markdown(planning.run(options.size(100, 3)))


def _gpu_mix(options: Options) -> str:
    """Idle GPUs in a simulated mix of trials, beside the last release."""
    return gpu_mix.as_markdown(*options.size((), (1, 10)))


def _replay(options: Options) -> str:
    """The tuning rules on recorded learning curves."""
    folder = os.environ.get(replay.FOLDER_VARIABLE)
    if not folder:
        return f"replay was skipped: {replay.FOLDER_VARIABLE} names no folder of learning curves."
    return replay.as_markdown(replay.run(Path(folder), *options.size((), (10, 0))))


def _curves(options: Options) -> str:
    """auto on tables of learning curves, beside ASHA with random search and two TPEs."""
    return curves.report(curves.folders_given(), *options.size((10, 10, 1000), (1, 0, 5)))


# A case returns rows of the main table, or a table of its own.
CASES: dict[str, Callable[[Options], list[Row] | str]] = {
    "gap": beside_ray.gap,
    "cold": cold.cold,
    "reports": beside_ray.reports,
    "blocking": beside_ray.blocking,
    "asha": beside_ray.asha,
    "pbt": beside_ray.pbt,
    "placing": placing.placing,
    "scale": scale.scale,
    "logs": logs.logs,
    "idle": idle.idle,
    "isolation": isolation.isolation,
    "teams": isolation.teams,
    "planning": _planning,
    "gpu-mix": _gpu_mix,
    "replay": _replay,
    "curves": _curves,
    "functions": searches.functions,
    "digits": searches.digits,
    "decisions": searches.decisions,
    "tables": auto_jobs.tables,
    "memory": auto_jobs.memory,
}


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="cases:\n" + "\n".join(f"  {name:<10} {case.__doc__}" for name, case in CASES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help="default: all")
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that the cases work")
    parser.add_argument("--profile", type=Path, metavar="DIR", help="record the operator with py-spy")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.cases if name not in CASES]:
        parser.error(f"no case is called {unknown[0]}; choose from {', '.join(CASES)}")
    if arguments.profile:
        arguments.profile = arguments.profile.absolute()
        try:
            arguments.profile.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            parser.error(f"--profile: {error}")
    return arguments


def main() -> int:
    arguments = _arguments()
    options = Options(arguments.quick, arguments.profile)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    heading = f"{os.cpu_count()} cores, with a load of {os.getloadavg()[0]:.1f} at the start."
    if options.quick or options.profile:
        heading += " Small sizes or a profiler were used, so these figures are not the benchmark's."
    rows, sections, failed = [], [], []
    for name in arguments.cases or CASES:
        print(f"{name} ...", file=sys.stderr)
        began = time.monotonic()
        try:
            result = CASES[name](options)
        except Exception:
            traceback.print_exc()
            failed.append(name)
            continue
        if isinstance(result, str):
            sections.append(result)
        else:
            rows += result
            if len(arguments.cases) != 1:
                print(as_markdown(result), file=sys.stderr)
        print(f"{name} took {time.monotonic() - began:.0f} s", file=sys.stderr)
    if failed:
        sections.append(f"These cases could not be measured: {', '.join(failed)}.")
    print(heading, *([as_markdown(rows)] if rows else []), *sections, sep="\n\n")
    return 1 if failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
