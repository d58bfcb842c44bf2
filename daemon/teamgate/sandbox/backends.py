"""Which back end the settings choose."""

from teamgate.config import Sandbox
from teamgate.sandbox.base import Backend
from teamgate.sandbox.bubblewrap import Bubblewrap
from teamgate.sandbox.srt import Srt
from teamgate.sandbox.unconfined import Unconfined

_CONFINED: dict[str, Backend] = {"bubblewrap": Bubblewrap(), "srt": Srt()}
_UNCONFINED = Unconfined()


def backend_for(sandbox: Sandbox) -> Backend:
    return _CONFINED[sandbox.backend] if sandbox.enabled else _UNCONFINED
