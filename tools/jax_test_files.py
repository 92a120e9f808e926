#!/usr/bin/env python3
"""Runs files of JAX's own test suite on ulpine, each in its own process, and counts the passes.

    jax_test_files.py TESTS_FOLDER [NAME ...] [-k EXPR] [--every N] [--offset I] [--as-cpu]

TESTS_FOLDER is `tests` in a checkout of the installed version of JAX. Exits 1 if a file crashes or
under 98% of its tests pass.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from xml.etree import ElementTree

NAMES = ["lax", "lax_numpy", "lax_control_flow", "random", "dtypes", "linalg"]
REQUIRED_SHARE = 0.98


# This file is also a plugin of the pytest that it starts.
def pytest_configure() -> None:
    """Many tests skip every platform that they do not know, unless it claims to be the CPU."""
    if os.environ["TEST_AS_CPU"]:
        from jax._src import test_util

        test_util._get_device_tags = lambda: {"cpu"}
        provide_pallas_test_modules(test_util)


def provide_pallas_test_modules(test_util: Any) -> None:
    """JAX's wheel lacks two modules that its Pallas tests import. A CPU runs the interpreted."""
    import hypothesis
    from jax import _src
    from jax._src import pallas
    from jax.experimental import pallas as pl

    class PallasTest(test_util.JaxTestCase):
        INTERPRET = False

        def setUp(self) -> None:
            if not self.INTERPRET:
                self.skipTest("needs an accelerator")
            super().setUp()

        def pallas_call(self, *args: Any, **options: Any) -> Any:
            return pl.pallas_call(*args, **options, interpret=True)

    pallas.pallas_test_util = SimpleNamespace(PallasTest=PallasTest, PallasTPUTest=PallasTest)
    few = {"max_examples": 3, "suppress_health_check": list(hypothesis.HealthCheck)}
    hypothesis.settings.register_profile("few", deadline=None, derandomize=True, **few)
    _src.hypothesis_test_util = SimpleNamespace(
        setup_hypothesis=lambda **_: hypothesis.settings.load_profile("few"),
        hypothesis_is_thread_safe=lambda: True,
    )
    if os.environ["JAX_PLATFORMS"] == "ulpine":  # No test may pass by way of the interpreter.
        del pallas.hlo_interpreter.pallas_call_hlo_interpret


def pytest_collection_modifyitems(items: list[Any]) -> None:
    offset, every = map(int, os.environ["SAMPLE_OF_TESTS"].split("/"))
    items[:] = items[offset::every]


def run_file(path: Path, options: argparse.Namespace) -> list[ElementTree.Element] | None:
    """The test cases of the report, or None after a crash."""
    here = Path(__file__).resolve()
    environment = {
        "JAX_NUM_GENERATED_CASES": "1",
        **os.environ,
        "JAX_PLATFORMS": options.platform,
        "SAMPLE_OF_TESTS": f"{options.offset}/{options.every}",
        "TEST_AS_CPU": "1" * options.as_cpu,
        "PYTHONPATH": os.pathsep.join([str(here.parent), *filter(None, sys.path)]),
    }
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        command = [sys.executable, "-m", "pytest", str(path.resolve()), "-p", here.stem]
        command += ["-q", "--tb=no", "-p", "no:cacheprovider", "-k", options.k]
        command += [f"--junitxml={report}"]
        run = subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True)
        if run.returncode not in (0, 1):
            print(run.stdout[-1000:], run.stderr[:3000], sep="\n")
            return None
        return list(ElementTree.parse(report).iter("testcase"))


def summarize(name: str, cases: list[ElementTree.Element]) -> bool:
    ran = [case for case in cases if case.find("skipped") is None]
    passed = 0
    for case in ran:
        problems = case.findall("failure") + case.findall("error")
        passed += not problems
        for problem in problems:
            print(f"  {case.get('name')}: {' '.join(problem.get('message', '').split())[:300]}")
    print(f"{name}: {passed} of {len(ran)} passed, {len(cases) - len(ran)} skipped", flush=True)
    return passed >= REQUIRED_SHARE * len(ran)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=NAMES, help="such as lax, for lax_test.py")
    parser.add_argument("-k", default="", help="as for pytest")
    parser.add_argument("--every", type=int, default=1, help="run one test in this many")
    parser.add_argument("--offset", type=int, default=0, help="which one of them")
    parser.add_argument("--as-cpu", action="store_true", help="skip what a CPU would, no more")
    parser.add_argument("--platform", default="ulpine", help="cpu shows how XLA does")
    options = parser.parse_args()

    good = True
    for name in options.names:
        cases = run_file(options.folder / f"{name}_test.py", options)
        if cases is None:
            print(f"{name}: crashed")
        good &= cases is not None and summarize(name, cases)
    return int(not good)


if __name__ == "__main__":
    sys.exit(main())
