"""Go."""

from teamgate.setup.survey import Checks, Survey

MARKERS = ("go.mod",)
# A gate's HOME starts empty, so with its usual cache Go would compile the standard library each time.
CACHED = 'GOCACHE="$PWD/.gocache" '


def find(survey: Survey) -> Checks:
    if "go.mod" not in survey.files:
        return Checks()
    return Checks({"tests": f"{CACHED}go test -count=1 ./..."}, cache=(".gocache",), enter=CACHED)
