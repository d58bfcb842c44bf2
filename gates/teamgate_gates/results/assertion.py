"""Tells tests that ran and found a wrong result from tests that could not run."""

import re

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
# Anchored to the start of a line, so that source code quoted in a traceback does not count.
_ASSERTION = re.compile(
    r"""^[ \t]*(
          (E[ ]+|(FAILED[ ]\S+[ ]-[ ]))?(AssertionError\b|Failed:[ ]DID[ ]NOT[ ])   # Python, node, vitest
        | (E[ ]+|FAILED[ ]\S+[ ]-[ ])(assert[ ]|Failed:[ ](?!Timeout))              # pytest
        | (Error:[ ])?expect\([\w.() ]*\)\.                                         # jest, playwright
        | assert(\.\w+)?\(received                                                  # node's assert under jest
        | (code|name):[ ]'(ERR_ASSERTION|AssertionError)'                           # node:test
        | assertion[ ](failed|`left)                                                # cargo
        | note:[ ]test[ ]did[ ]not[ ]panic
    )""",
    re.MULTILINE | re.VERBOSE,
)
# t.Error and t.Fatal log a file and line. A panic or a failed build does not.
_GO_FAILED, _GO_LOG = re.compile(r"^--- FAIL: ", re.MULTILINE), re.compile(r"(?m)^ +\w+_test\.go:\d+: ")
# An assert! with a message of its own shows only that message, so rule out the panics that are no checks.
_RUST_PANIC = re.compile(
    r"(?m)^thread '[^'\n]+'[ (\d)]* panicked at \S+\n"
    r"(?!not (yet )?implemented|called `|index out of bounds|attempt to )"
)
# An assertion at the top of a module stops its tests from running at all.
_NOT_LOADED = re.compile(r"errors? during collection|Failed to import test module|Test suite failed to run")


def failed_by_assertion(output: str) -> bool:
    output = _COLOUR.sub("", output)
    if _NOT_LOADED.search(output):
        return False
    in_go = _GO_FAILED.search(output) and _GO_LOG.search(output)
    return bool(in_go or _ASSERTION.search(output) or _RUST_PANIC.search(output))
