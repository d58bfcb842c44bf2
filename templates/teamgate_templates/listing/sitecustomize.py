"""Has unittest write a JUnit report. A gate finds this on PYTHONPATH, under any version of Python."""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

HERE = os.path.dirname(__file__)  # noqa: PTH120


def watch_unittest() -> None:
    from unittest import TestCase, TextTestResult
    from xml.etree.ElementTree import Element, ElementTree, SubElement

    start, stop = TextTestResult.startTest, TextTestResult.stopTestRun
    outcomes = {}

    def start_test(self: TextTestResult, test: TestCase) -> None:
        outcomes[test.id()] = ""
        start(self, test)

    def stop_test_run(self: TextTestResult) -> None:
        stop(self)
        skipped, failed = self.skipped + self.expectedFailures, self.failures + self.errors
        outcomes.update((test.id(), "skipped") for test, _ in skipped if not hasattr(test, "test_case"))
        outcomes.update((getattr(test, "test_case", test).id(), "failure") for test, _ in failed)
        suite = Element("testsuite")
        for id, outcome in outcomes.items():
            module = id.partition("unittest.loader._FailedTest.")[2]
            group, _, name = ("", "", module) if module else id.rpartition(".")
            case = SubElement(suite, "testcase", classname=group, name=name)
            if outcome:
                SubElement(case, outcome, message="collection failure" if module else "")
        ElementTree(suite).write(f"{HERE}/unittest-{os.getpid()}.xml")

    TextTestResult.startTest, TextTestResult.stopTestRun = start_test, stop_test_run  # type: ignore[method-assign, assignment]


sys.path[:] = [each for each in sys.path if each != HERE]
if {"unittest", "test"} & set(getattr(sys, "orig_argv", ())):
    watch_unittest()
shadowed = PathFinder.find_spec("sitecustomize")
if shadowed and shadowed.loader:
    shadowed.loader.exec_module(module_from_spec(shadowed))
