PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
ARGS ?= examples/refunds.diff

.PHONY: setup review test test-integration lint bench lock

setup: $(READY)

# Compiling every installed module would take most of the time, and few of them are ever imported.
$(READY): requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "demur needs Python 3.11 or newer. Run: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --no-compile --require-hashes --no-deps -r requirements.lock
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	@touch $@

# Succeeds when the review ran, whatever its verdict: 1 and 3 are verdicts, and 4 waits for an answer.
review: $(READY)
	@$(BIN)/demur review --or-local $(ARGS); code=$$?; case $$code in 1|3|4) exit 0;; *) exit $$code;; esac

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

test: lint
	$(BIN)/pytest -q -n auto

test-integration: $(READY)
	$(BIN)/pytest -q -n 2 -m integration

bench: $(READY)
	$(BIN)/python -m compileall -q src
	@for benchmark in benchmarks/bench_*.py; do $(BIN)/python $$benchmark || exit; done

# Needs uv. action.lock is the part of requirements.lock that a review can use.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --all-extras --group dev --generate-hashes \
		--no-header --no-annotate pyproject.toml -o requirements.lock
	uv pip compile --quiet --universal --python-version 3.11 --extra google --extra local --group build \
		--generate-hashes --no-header --no-annotate --constraints requirements.lock pyproject.toml -o action.lock
