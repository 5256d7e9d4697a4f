# Every target sets up what it lacks, inside .venv/ and .tools/. See docs/development.md.

PYTHON ?= python3
BIN := .venv/bin
UV := $(or $(shell command -v uv),.tools/uv/bin/uv)
ENV := .venv/.synced
LOCK := requirements.lock
DECLARED := --all-extras --group dev
DIST := dist

.PHONY: install demo test lint format stubs openapi screenshot dist lock clean

install: $(ENV)
	@scripts/install-redis

demo: install
	$(BIN)/shardboard demo $(ARGS)

test: install
	@scripts/install-postgres
	@scripts/install-pgbouncer
	@scripts/install-chromium
	@scripts/install-curl
	@scripts/install-nginx
	@scripts/install-load-tools
	@scripts/install-node
	$(BIN)/pytest --numprocesses 3 --dist loadfile $(ARGS)

lint: $(ENV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32 --package shardboard
	$(BIN)/lint-imports --no-logo
	scripts/stubs --check
	@# The environment is exactly the lock, so checking one against pyproject.toml checks the other.
	@echo "--editable ." | $(UV) pip install --quiet --python $(BIN)/python --offline --exact --check \
		-r - -r pyproject.toml $(DECLARED) \
		|| { echo "$(LOCK) does not match pyproject.toml: run 'make lock'" >&2; exit 1; }

format: $(ENV)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

stubs: $(ENV)
	scripts/stubs

openapi: $(ENV)
	$(BIN)/python -m coordinator.api.http.openapi > docs/openapi.json

screenshot: install
	@scripts/install-chromium
	$(BIN)/python -m scripts.screenshot

dist: $(ENV)
	$(BIN)/hatchling build --target wheel --directory "$(DIST)"
	cd packaging/client && ../../$(BIN)/hatchling build --target wheel --directory "$(abspath $(DIST))"

lock: | $(UV)
	$(UV) pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header \
		pyproject.toml $(DECLARED) --output-file $(LOCK) $(ARGS)

clean:
	rm -rf .venv .tools dist examples/node/node_modules .hypothesis .mypy_cache .ruff_cache .pytest_cache .import_linter_cache
	find . -name __pycache__ -type d -prune -exec rm -rf {} +

$(ENV): $(LOCK) pyproject.toml | $(UV) $(BIN)/python
	@echo "Installing the packages of $(LOCK) into .venv/"
	@echo "--editable ." | $(UV) pip sync --quiet --python $(BIN)/python $(LOCK) -
	@touch $@

$(BIN)/python: | $(UV)
	@$(UV) venv --quiet --python $(PYTHON) .venv

.tools/uv/bin/uv:
	@echo "Installing uv into .tools/uv/"
	@$(PYTHON) -m venv .tools/uv
	@.tools/uv/bin/python -m pip install --quiet --disable-pip-version-check uv
