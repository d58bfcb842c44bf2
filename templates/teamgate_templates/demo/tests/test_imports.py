import unittest
from importlib import import_module
from pathlib import Path


class Imports(unittest.TestCase):
    def test_every_module_loads(self) -> None:
        for module in Path().glob("*.py"):
            import_module(module.stem)
