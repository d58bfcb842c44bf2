"""Which back end the settings choose."""

from teamgate.config import Sandbox
from teamgate.sandbox.base import Backend
from teamgate.sandbox.bubblewrap import Bubblewrap
from teamgate.sandbox.unconfined import Unconfined

_CONFINED, _UNCONFINED = Bubblewrap(), Unconfined()


def backend_for(sandbox: Sandbox) -> Backend:
    return _CONFINED if sandbox.enabled else _UNCONFINED
