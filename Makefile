PYTHON ?= python3
BIN := .venv/bin
GENERATOR := .venv/generator
FLOORS := .venv/floors
# uv unpacks torch's gigabytes far sooner than pip does. Box2D is built from source, with the SWIG in .venv.
INSTALL := PATH="$(abspath $(BIN)):$$PATH" $(BIN)/uv pip install --quiet --python

.PHONY: run test floors check docs proto bench

run: .venv/installed
	$(BIN)/coevo evolve

test: check $(GENERATOR)/installed examples/node/node_modules
	$(BIN)/pytest -n 2

# The tests, on the oldest version of each dependency that pyproject.toml allows.
floors: $(FLOORS)/installed
	$(FLOORS)/bin/pytest $(or $(TESTS),-n 2)

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-docs
	$(BIN)/mkdocs build

bench: .venv/installed-bench
	for line in overview scoring search hitmaps equilibria study cluster stepping sharing remote terrain "ppo speed pendulum" \
		endless history report dashboard systems trials "curricula bike 2000000"; do \
		set -- $$line; name=$$1; shift; $(BIN)/python benchmarks/$$name.py "$$@" || exit; done

proto: $(GENERATOR)/installed
	$(GENERATOR)/bin/python -m grpc_tools.protoc -Iproto --plugin=$(GENERATOR)/bin/protoc-gen-mypy \
		--python_out=proto --mypy_out=quiet:proto proto/coevo/v1/*.proto
	$(GENERATOR)/bin/python -m grpc_tools.protoc -Iproto --plugin=$(GENERATOR)/bin/protoc-gen-mypy_grpc \
		--grpc_python_out=proto --mypy_grpc_out=quiet:proto $$(grep -l '^service ' proto/coevo/v1/*.proto)

# Generated code refuses an older protobuf or gRPC than its generator's. So the generator is as old as the floors, and
# lives apart, where it does not hold back the protobuf that the tests use.
$(GENERATOR)/installed: proto/requirements.txt .venv/tools
	$(PYTHON) -m venv $(GENERATOR)
	$(INSTALL) $(GENERATOR) --requirement $<
	touch $@

$(FLOORS)/installed: pyproject.toml .venv/tools
	$(PYTHON) -m venv $(FLOORS)
	sed -E 's/\[[a-z0-9]+\]//g' $< | grep -oE '[a-z0-9-]+>=[0-9.]+' | sed 's/>=/==/' > $(FLOORS)/pins.txt
	$(INSTALL) $(FLOORS) --constraint $(FLOORS)/pins.txt --editable '.[test]'
	touch $@

# Without Node.js, the test of its example is skipped.
examples/node/node_modules: examples/node/package.json
	if command -v node >/dev/null; then cd examples/node && npm install --silent && touch node_modules; fi

.venv/tools:
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet swig uv
	touch $@

.venv/installed: pyproject.toml .venv/tools
	$(INSTALL) .venv --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(INSTALL) .venv --editable '.[$*]'
	touch $@
