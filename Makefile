# Needs Python 3.11 or later with venv. Everything else is installed into .venv and a per-user cache.
PYTHON ?= $(shell command -v python3.11 || command -v python3)
BIN := .venv/bin
INSTALLED := .venv/installed
# Benchmarks run on the Python that the image has.
BENCH := .venv/bench
# Passed on to the target's command: make up ARGS="--scale gateway=2"
ARGS ?=
# Processes for make test. Each has servers of its own, and wants a core; 0 runs in pytest's own.
WORKERS ?= 2
# Without cached bytecode, every stage would compile its libraries at every start.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help up down test check proto schemas lock \
	test-long test-compose test-cluster test-upgrade test-versions test-embedded bench bench-replicas bench-scale bench-ceiling bench-fairness bench-admission bench-fixture \
	bench-bounds bench-growth bench-isolation bench-streaming bench-tracing fuzz chaos soak conformance corpus rbac-conformance
.NOTPARALLEL:

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-17s %s\n", $$1, $$2 }' Makefile

up: programs-up ## Start a cluster in .kubestage, with Jaeger and a simulated node; Ctrl-C stops it
	@exec $(BIN)/kubestage up --nodes=1 $(ARGS)

down: $(INSTALLED) ## Stop it from another terminal; its objects are kept
	@$(BIN)/kubestage down $(ARGS)

test: check ## Run every check, and every test but the longest
	$(BIN)/pytest --numprocesses=$(WORKERS) --dist=loadfile -m "not long" $(ARGS)

test-long: programs-test ## Run the few tests that take about half a minute each
	$(BIN)/pytest -m long $(ARGS)

test-compose: programs-test ## Run docker-compose.yml on a container engine, with stand-in images
	$(BIN)/pytest tests/compose $(ARGS)

test-cluster: programs-test ## Run a real kubelet, the manifests on Kubernetes, and each rotation of keys
	$(BIN)/pytest tests/cluster $(ARGS)

test-upgrade: programs-test ## Upgrade containers from the released version, under load
	$(BIN)/pytest tests/compose/upgrading.py $(ARGS)

test-versions: programs-test ## Test the wheel on the lowest and newest dependencies, on 3.11 and 3.14
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/python -m tests.embedded.versions $(ARGS)

test-embedded: programs-test ## Run the tests with the shared cluster in one process, on SQLite
	TEST_EMBEDDED=1 $(BIN)/pytest $(ARGS)

check: programs-test ## Lint, check types and imports, and see that generated files are current
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m tools.generate_proto --check
	$(BIN)/python -m tools.generate_schemas --check
	$(BIN)/python -m tools.generate_roles --check
	$(BIN)/python -m tools.generate_flag_docs --check

proto: $(INSTALLED) ## Rebuild the gRPC code from proto/
	$(BIN)/python -m tools.generate_proto

schemas: programs-test ## Derive the built-in schemas and roles from kube-apiserver again
	$(BIN)/python -m tools.generate_schemas
	$(BIN)/python -m tools.generate_roles
	$(BIN)/python -m tools.generate_gates

bench: programs-bench $(BENCH)/installed ## Measure kubestage beside kube-apiserver
	$(BENCH)/bin/python -m bench $(ARGS)

bench-scale: programs-bench $(BENCH)/installed ## Measure both with 150,000 pods and 5,000 nodes
	$(BENCH)/bin/python -m bench.scale $(ARGS)

bench-bounds: programs-bench $(BENCH)/installed ## Measure memory under greedy clients, and cost at ten times the size
	$(BENCH)/bin/python -m bench.bounds $(ARGS)

bench-growth: $(BENCH)/installed ## Check that no request's cost grows faster than its size
	$(BENCH)/bin/python -m bench.growth $(ARGS)

bench-ceiling: programs-bench $(BENCH)/installed ## Measure what each replica pays for every write in the cluster
	$(BENCH)/bin/python -m bench.ceiling

bench-replicas: programs-bench $(BENCH)/installed ## Measure throughput with 1, 2 and 4 containers of a stage
	$(BENCH)/bin/python -m bench.replicas $(ARGS)

bench-fixture: programs-bench $(BENCH)/installed ## Measure how long a test waits for its server
	$(BENCH)/bin/python -m bench.fixture $(ARGS)

bench-streaming: programs-bench $(BENCH)/installed ## Measure memory while 100 MB passes through exec
	$(BENCH)/bin/python -m bench.streaming $(ARGS)

bench-fairness: programs-bench $(BENCH)/installed ## Measure how a flood from one client slows another
	$(BENCH)/bin/python -m bench.fairness $(ARGS)

bench-isolation: programs-bench $(BENCH)/installed ## Measure how long a Lease renewal waits beside heavy requests
	$(BENCH)/bin/python -m bench.isolation $(ARGS)

bench-tracing: programs-bench $(BENCH)/installed ## Measure what each request pays to be traceable afterwards
	$(BENCH)/bin/python -m bench.tracing $(ARGS)

bench-admission: programs-bench $(BENCH)/installed ## Measure what the default admission chain costs
	$(BENCH)/bin/python -m bench.admission $(ARGS)

fuzz: $(INSTALLED) ## Fuzz each reader of clients' bytes, guided by coverage
	$(BIN)/python -m pip install --quiet atheris
	$(BIN)/python -m tests.fuzz $(ARGS)

chaos: programs-test ## Break every part in turn under load, and check the history
	$(BIN)/python -m tests.chaos $(ARGS)

soak: programs-test ## Write and watch for 20 minutes, and check that memory levels off
	$(BIN)/python -m tests.chaos.soak $(ARGS)

conformance: programs-test ## Compare generated objects' treatment with kube-apiserver's
	$(BIN)/python -m tests.conformance $(ARGS)

corpus: programs-test ## Install a folder's manifests and charts on both servers: ARGS=DIR
	$(BIN)/python -m tests.corpus $(ARGS)

rbac-conformance: programs-test ## Compare 10,000 authorization decisions with kube-apiserver's
	RBAC_PAIRS=10000 $(BIN)/pytest tests/access/test_rbac_decisions.py

COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate
lock: $(BIN)/pip ## Resolve pyproject.toml into the lock files; ARGS=--upgrade for new versions
	$(BIN)/python -m pip install --quiet uv
	$(COMPILE) $(ARGS) --extra dev --output-file requirements-dev.lock pyproject.toml
	$(COMPILE) $(ARGS) --constraint requirements-dev.lock --output-file requirements.lock pyproject.toml

programs-%: $(INSTALLED)
	@$(BIN)/python -m tools.programs $*

$(INSTALLED): requirements-dev.lock pyproject.toml hatch_build.py lib/kubestage/codec/walks.py | $(BIN)/pip
	@echo "Installing Python packages into .venv"
	$(BIN)/python -m pip install --no-deps --no-compile --requirement requirements-dev.lock
	$(BIN)/python -m pip install --no-deps --quiet --editable .
	@touch $@

$(BENCH)/installed: $(INSTALLED)
	"$$($(BIN)/python -m tools.interpreter)" -m venv $(BENCH)
	$(BENCH)/bin/python -m pip install --no-deps --quiet --requirement requirements-dev.lock
	$(BENCH)/bin/python -m pip install --no-deps --quiet --editable .
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Python 3.11 or later is needed; name it with: make PYTHON=/path/to/python" >&2; exit 1; }
	$(PYTHON) -m venv .venv
