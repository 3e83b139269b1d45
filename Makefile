PYTHON ?= python3
BIN := .venv/bin
# Installing also compiles the kernel.
INSTALLED_FROM := pyproject.toml constraints.txt hatch_build.py service/moorage/core/_kernel.c

.PHONY: demo bytecode test test-long test-orchestrators lint format bench constraints

demo: .venv/installed
	@rm -f demo.db demo.db-shm demo.db-wal
	$(BIN)/moorage run examples/cluster.yaml --db demo.db

# The tests start hundreds of commands. Under PYTHONDONTWRITEBYTECODE each would compile the source.
bytecode: .venv/installed-dev
	$(BIN)/python -m compileall -q service

# A file stays with one worker, because its tests share servers, a browser or a wheel.
# Three workers keep two cores busy, since many tests wait for a server.
PYTEST := scripts/services $(BIN)/pytest --numprocesses 3 --dist loadfile
# With these, `make test` would take over ten minutes on two cores.
LONG_TESTS := tests/core/test_histories.py $(wildcard tests/ui/test_page*.py)

test: bytecode
	$(PYTEST) $(addprefix --ignore=,$(LONG_TESTS))

test-long: bytecode
	$(PYTEST) $(LONG_TESTS)

test-orchestrators: bytecode
	scripts/orchestrators scripts/services $(BIN)/pytest tests/orchestrators

lint: .venv/installed-dev
	$(BIN)/ruff check . scripts/services
	$(BIN)/ruff format --check . scripts/services
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/installed-dev
	$(BIN)/ruff check --fix . scripts/services
	$(BIN)/ruff format . scripts/services

# TRACE adds the production trace, and KUBE_BIN adds kube-scheduler: see docs/performance.md.
bench: .venv/installed-dev
	$(BIN)/python -m benchmarks.versus $(if $(TRACE),--trace "$(TRACE)")
	$(BIN)/python -m benchmarks.scaling
	$(BIN)/python -m benchmarks.growth
	$(BIN)/python -m benchmarks.sharing
	$(if $(TRACE),$(BIN)/python -m benchmarks.packing --trace "$(TRACE)")
	$(BIN)/python -m benchmarks.end_to_end
	$(BIN)/python -m benchmarks.tables
	$(BIN)/python -m benchmarks.checking
	$(if $(TRACE),$(BIN)/python -m benchmarks.simulating --trace "$(TRACE)")

constraints: .venv/installed-dev
	$(BIN)/pip install --upgrade --upgrade-strategy eager --editable '.[dev]'
	$(BIN)/pip freeze --exclude-editable > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: $(INSTALLED_FROM) | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt --editable .
	@touch $@

.venv/installed-dev: $(INSTALLED_FROM) | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt --editable '.[dev]'
	@touch $@ .venv/installed
