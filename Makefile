PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
ARGS ?= examples/refunds.diff
LOCKED := --quiet --require-hashes --no-deps -r

.PHONY: setup review test test-integration lint bench bench-long lock

setup: $(READY)

# uv is several times faster than pip, but does not read pip's settings. So pip does the work where it has been
# given an index of its own, and wherever uv fails. Both check the same hashes.
$(READY): requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "demur needs Python 3.11 or newer. Run: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	@sed -n '/^uv==/,/[^\\]$$/p' requirements.lock > $(VENV)/uv.txt
	@echo "Installing requirements.lock"
	@! $(BIN)/python -m pip config list | grep -Eq '\.(index-url|no-index)=' \
		&& $(BIN)/python -m pip install --only-binary :all: $(LOCKED) $(VENV)/uv.txt \
		&& $(BIN)/uv pip install --python $(BIN)/python $(LOCKED) requirements.lock \
		|| $(BIN)/python -m pip install --no-compile $(LOCKED) requirements.lock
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

bench bench-long: $(READY)
	$(BIN)/python -m compileall -q src
	$(BIN)/python benchmarks/summary.py $(if $(filter bench-long,$@),long)

# action.lock is the part of requirements.lock that a review can use.
lock:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --group dev --generate-hashes \
		--no-header --no-annotate pyproject.toml -o requirements.lock
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra google --extra local --group build \
		--generate-hashes --no-header --no-annotate --constraints requirements.lock pyproject.toml -o action.lock
