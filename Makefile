PYTHON ?= python3
BIN := .venv/bin
# One more than there are cores, since many tests wait for a child process.
WORKERS ?= $(shell $(PYTHON) -c 'import os; print(os.cpu_count() + 1)')

.PHONY: conformance constraints run test lint test-live bench screenshot

run: .venv/.run
	$(BIN)/evener-tui --dir examples/extensions $(ARGS)

test: lint
	$(BIN)/pytest -q -n $(WORKERS) $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs a real llama-server, a real Ollama, or both:
#   make test-live EVENER_LIVE_URL=http://127.0.0.1:8080/v1 EVENER_LIVE_OLLAMA_URL=http://127.0.0.1:11434
test-live: .venv/.dev
	$(BIN)/pytest -q -m live $(ARGS)

bench: .venv/.dev
	for name in targets delegates history discovery sessions tasks long_turn cache decisions confinement questions rewind jobs mcp_servers editors claude_setup hints carry secrets checks; do $(BIN)/python -m benchmarks.$$name || exit; done

# Needs Node.js 22. The suite listens on every interface, so it gets a network of its own.
conformance: .venv/.dev
	npm install --silent --no-save --prefix .venv/conformance @modelcontextprotocol/conformance@0.2.0-alpha.12
	unshare -rn $(BIN)/python -m tests.conformance .venv/conformance/node_modules/@modelcontextprotocol/conformance

screenshot: .venv/.dev
	$(BIN)/python -m benchmarks.screenshot docs/screenshot.svg

# Takes the newest versions that pyproject.toml allows. Use the oldest supported Python, and run `make test` after it.
constraints:
	rm -rf .venv-constraints
	$(PYTHON) -m venv .venv-constraints
	.venv-constraints/bin/pip install -q -e '.[dev]'
	{ echo '# The versions that `make run` and `make test` install. `make constraints` refreshes them.'; \
	  .venv-constraints/bin/pip list --format=freeze --exclude evener-tui --exclude pip --exclude setuptools; } > constraints.txt
	rm -rf .venv-constraints

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q -c constraints.txt -e .
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	@touch $@ .venv/.run
