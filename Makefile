# Each target sets up what it needs in .venv. It takes only Python 3.11 or later, git and make.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: test-slow demo test lint bench soak mutants tools

demo: .venv/.has-teamgate
	$(BIN)/teamgate demo

test: .venv/.has-test
	$(BIN)/pytest -n auto --maxprocesses 8 -ra -m "not slow"
	@$(BIN)/python -c 'from teamgate.sandbox.bubblewrap import unavailable; unavailable() and print("Left out: the sandbox. Its tests were skipped and whole runs went without it, because", unavailable())'

test-slow: .venv/.has-test
	$(BIN)/pytest -n auto --maxprocesses 8 -ra -m slow

lint: .venv/.has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.has-test
	$(BIN)/python benchmarks/speed.py

soak: .venv/.has-test
	$(BIN)/python benchmarks/soak.py

# Lists the mutants that the tests miss. To see one: cd .mutants && ../.venv/bin/mutmut show NAME
# mutmut finds a package only in src/, so it works on a copy.
mutants: .venv/.has-mutants
	rm -rf .mutants && mkdir .mutants && cp -R daemon .mutants/src && cp -R tests pyproject.toml .mutants
	cd .mutants && ../$(BIN)/mutmut run $(if $(JOBS),--max-children $(JOBS)) && ../$(BIN)/mutmut results

# Programs that some tests drive. Without them, those tests are skipped.
tools: .venv/.has-test
	for script in tests/support/install_*.sh; do "$$script" || exit; done

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("teamgate needs Python 3.11 or later; name one, as in: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.has-teamgate: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/.has-test .venv/.has-lint .venv/.has-mutants: .venv/.has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@ .venv/.has-teamgate
