"""Node: the scripts of package.json, or of each workspace, by npm, pnpm or Yarn."""

from teamgate.setup.survey import Checks, Survey
from teamgate_gates.manifests import npm_scripts

MARKERS = ("package.json",)
SCRIPTS = {"lint": "lint", "typecheck": "types", "type-check": "types", "test": "tests"}
NPM_IN_EACH = "npm run --workspaces --if-present"


def find(survey: Survey) -> Checks:
    if "package.json" not in survey.files:
        return Checks()
    has_workspaces = "pnpm-workspace.yaml" in survey.files or '"workspaces"' in survey.text("package.json")
    own = _scripts(survey, ["package.json"])
    members = _scripts(survey, survey.named("*/package.json") if has_workspaces else [])
    install, at_root, in_each = _manager(survey)
    gates = {
        name: f"{at_root if script in own else in_each} {script}"
        for script, name in SCRIPTS.items()
        if script in own | members
    }
    share = ("node_modules", *((".yarn/*", ".pnp.*") if ".yarnrc.yml" in survey.files else ()))
    return Checks(gates, (install,), share)


def _manager(survey: Survey) -> tuple[str, str, str]:
    """How it installs, runs a script at the root, and runs it in each workspace."""
    if survey.named("pnpm-lock.yaml", "pnpm-workspace.yaml"):
        # Without CI it stops to ask before it replaces modules that came from another store.
        return "CI=true pnpm install --no-frozen-lockfile", "pnpm run", "pnpm --recursive --if-present run"
    if ".yarnrc.yml" in survey.files:
        # The global cache is under HOME, which `setup` and the gates do not share.
        local = "YARN_ENABLE_GLOBAL_CACHE=false yarn"
        return f"{local} install", f"{local} run", f"{local} workspaces foreach --all run"
    if "yarn.lock" in survey.files:
        return "yarn install", "yarn run", NPM_IN_EACH  # Yarn 1 fails on a workspace that lacks the script
    is_locked = survey.named("package-lock.json", "npm-shrinkwrap.json")
    return (
        "npm install --no-audit --no-fund" + (" --no-package-lock" if not is_locked else ""),
        "npm run",
        NPM_IN_EACH,
    )


def _scripts(survey: Survey, manifests: list[str]) -> set[str]:
    scripts = (each for path in manifests for each in npm_scripts(survey.text(path).encode()).items())
    return {name for name, command in scripts if "no test specified" not in str(command)}
