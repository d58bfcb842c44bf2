from teamgate.engine.jobs import Finished
from teamgate.engine.state import Run
from teamgate.git.repo import Repo


def finish(repo: Repo, run: Run) -> tuple[Finished, str]:
    return Finished(), run.state
