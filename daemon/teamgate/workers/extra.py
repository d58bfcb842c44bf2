"""The optional dependencies. Call `require` before importing a module that uses them."""

from importlib.util import find_spec

from teamgate.errors import UserError


def require() -> None:
    if not all(map(find_spec, ("distributed", "cryptography"))):
        raise UserError(
            "workers need Dask, which is an optional extra. "
            "In teamgate's environment, run `pip install '/path/to/your/clone/of/teamgate[workers]'`"
        )
