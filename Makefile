PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
# Slow tests often wait for a machine, so they get more workers than there are cores.
SLOW_PYTEST = $(BIN)/pytest -n $$(($$(nproc) + 1)) --dist worksteal

unexport PYTHONDONTWRITEBYTECODE  # the tests start Python hundreds of times

.PHONY: demo test test-slow test-all lint bench eval-lab rule-pages recordings

demo: $(READY)
	$(BIN)/triage run --mock --dry-run --brain rules

test: $(READY)
	$(BIN)/pytest -n auto --dist worksteal -m "not slow and not exhaustive"

test-slow: $(READY)
	$(SLOW_PYTEST) -m "slow and not exhaustive"

test-all: $(READY)
	$(BIN)/pip install -q -c constraints.txt gguf huggingface-hub
	HYPOTHESIS_PROFILE=thorough $(SLOW_PYTEST)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

rule-pages: $(READY)
	$(BIN)/python -m tests.support.rule_pages

recordings: $(READY)
	$(BIN)/python -m tests.support.recorder

eval-lab: $(READY)
	@$(BIN)/python -m tests.support.eval_lab $(ARGS)

bench: $(READY)
	$(BIN)/python -m benchmarks

# Debian ships Python without ensurepip, so the second line lets any pip do the installing.
$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv >/dev/null 2>&1 || \
		{ $(PYTHON) -m venv --without-pip .venv && $(PYTHON) -m pip --python $(BIN)/python install -q pip; }
	$(BIN)/pip install -q --no-compile -c constraints.txt -e ".[dev]"
	touch $@
