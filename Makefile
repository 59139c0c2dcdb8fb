PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test check proto bench

run: .venv/installed
	$(BIN)/coevo evolve

test: check examples/node/node_modules
	$(BIN)/pytest -n 2

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-bench
	for line in overview scoring search hitmaps equilibria study cluster stepping remote terrain "ppo speed" \
		history report "curricula bike 2000000"; do \
		set -- $$line; name=$$1; shift; $(BIN)/python benchmarks/$$name.py "$$@" || exit; done

proto: .venv/installed-dev
	$(BIN)/python -m grpc_tools.protoc -Iproto --plugin=$(BIN)/protoc-gen-mypy \
		--python_out=proto --mypy_out=quiet:proto proto/coevo/v1/*.proto

# Without Node.js, the test of its example is skipped.
examples/node/node_modules: examples/node/package.json
	if command -v node >/dev/null; then cd examples/node && npm install --silent && touch node_modules; fi

.venv/installed: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
