PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test check proto bench

run: .venv/installed
	$(BIN)/coevo evolve

test: check
	$(BIN)/pytest -n 2

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

proto: .venv/installed-dev
	$(BIN)/python -m grpc_tools.protoc -Iproto --plugin=$(BIN)/protoc-gen-mypy \
		--python_out=proto --mypy_out=quiet:proto proto/coevo/v1/*.proto

.venv/installed: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
