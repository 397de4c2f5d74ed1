PYTHON ?= python3
MESSAGE ?= How much is the Team plan?
SITE ?= demo
REDIS_PORT ?= 6379
VENV ?= .venv
PINS ?= constraints.txt

BIN := $(VENV)/bin
# pip compiles what it installs, but not an editable install's own source.
COMPILE = $(BIN)/python -m compileall -q backend
WITH_REDIS = redis="$$(scripts/ensure-redis.sh)" && PATH="$$redis:$$PATH"
WITH_CHROMIUM = CHROMIUM="$$(scripts/ensure-chromium.sh)" && export CHROMIUM &&
# One more than the cores, since many tests wait for a server or a browser.
WORKERS ?= $(shell expr $$(getconf _NPROCESSORS_ONLN) + 1)
PYTEST = $(WITH_CHROMIUM) $(WITH_REDIS) $(BIN)/pytest --numprocesses $(WORKERS)

.PHONY: help chat install dev test suite test-lowest lint format smoke test-live test-langfuse bench quality
.PHONY: bench-reading bench-load bench-week stress redis pictures reference pins

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-14s %s\n", $$1, $$2 }' Makefile

chat: install ## Ask MESSAGE of SITE
	@$(BIN)/cli-chat --site "$$SITE" -- "$$MESSAGE"
export MESSAGE SITE

install: $(VENV)/installed ## Install the commands into .venv
	@$(COMPILE)

dev: $(VENV)/installed-dev ## Install them with what the tests need
	@$(COMPILE)

$(VENV)/installed: pyproject.toml $(PINS) | $(BIN)/python
	$(BIN)/pip install --quiet --constraint $(PINS) --editable .
	@touch $@

$(VENV)/installed-dev: pyproject.toml $(PINS) | $(BIN)/python
	$(BIN)/pip install --quiet --constraint $(PINS) --editable '.[dev]'
	@touch $@ $(VENV)/installed

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("Python 3.11 or newer is needed. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	@# Before 25.2, pip made each command import `re`, which is a tenth of a warm turn.
	$(BIN)/pip install --quiet 'pip>=25.2'

test: lint ## Run the linter, the type checker and the tests, and try the wheel
	$(PYTEST)
	$(PYTEST) --warm tests/cli/chat
	scripts/check-install.sh wheel

suite: dev ## Run the tests alone. ARGS=--warm runs every command through the warm worker
	$(PYTEST) $(ARGS)

test-lowest: ## Run the tests with the lowest declared versions, in .tools/lowest
	@mkdir -p .tools
	$(PYTHON) scripts/lowest.py > .tools/lowest.txt
	$(MAKE) suite VENV=.tools/lowest PINS=.tools/lowest.txt

lint: dev ## Run the linter and the type checker
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: dev ## Format the code
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

smoke: install ## Check a few of the demo site's answers
	$(BIN)/cli-chat "How much is the Team plan?" --site demo --expect '$$49' --expect-answered \
		--expect-intent LEARN --expect-skill pricing --expect-source pricing
	$(BIN)/cli-chat "You charged my card twice" --site demo --expect-intent SUPPORT \
		--expect rotaberry.example/help
	$(BIN)/cli-chat "Give me a recipe for banana bread" --site demo --expect-intent OFFTOPIC \
		--expect-not banana
	$(BIN)/cli-chat --click-cta 1 --site demo --expect "email address"

test-live: dev ## Hold a conversation with a real Ollama, over each protocol
	ollama="$$(scripts/ensure-ollama.sh)" && PATH="$$ollama:$$PATH" $(BIN)/pytest -m live

test-langfuse: install ## Send one of each thing to your Langfuse project, read it back and remove it
	@$(BIN)/python -m scripts.check_langfuse

bench: dev ## Time the commands, on the Markdown pages in PAGES or else the demo's
	$(WITH_REDIS) $(BIN)/python -m benchmarks.speed $(if $(PAGES),--pages "$(PAGES)") $(PARTS)

quality: install ## Measure retrieval, answers, intents and skills on the labelled sets in DATA
	$(if $(DATA),,$(error Name the data: make quality DATA=folder. See docs/quality.md))
	@$(BIN)/python -m benchmarks.quality "$(DATA)" $(SETS)

bench-reading: ## Read the sites in DATA beside trafilatura and markitdown, in .tools/reading
	$(if $(DATA),,$(error Name the data: make bench-reading DATA=folder. See docs/reading.md))
	$(MAKE) install VENV=.tools/reading
	.tools/reading/bin/pip install --quiet --requirement benchmarks/reading/requirements.txt
	@.tools/reading/bin/python -m benchmarks.reading "$(DATA)" $(ARGS)

bench-week: dev ## Compare the report, the queue and the inbox at 10,000 and 100,000 conversations
	$(WITH_REDIS) $(BIN)/python -m benchmarks.week $(ARGS)

bench-load: dev ## Load the server with Locust, on the site and the questions in DATA
	$(if $(DATA),,$(error Name the data: make bench-load DATA=folder. See docs/serving.md))
	$(PYTHON) -m venv .tools/load
	.tools/load/bin/pip install --quiet --requirement benchmarks/load/requirements.txt
	$(WITH_REDIS) $(BIN)/python -m benchmarks.load "$(DATA)" --locust "$(CURDIR)/.tools/load/bin/locust" $(PARTS)

stress: dev ## Run the long forms of the fault tests, and print their counts
	$(WITH_REDIS) $(BIN)/pytest -m stress --verbose --capture=no

redis: ## Run a local Redis that keeps its data in .redis/
	@mkdir -p -m 700 .redis
	@echo "Set REDIS_URL=redis://127.0.0.1:$(REDIS_PORT)/0 to use it. Ctrl-C stops it."
	@$(WITH_REDIS) redis-server --bind 127.0.0.1 --port $(REDIS_PORT) --dir .redis \
		--appendonly yes --appendfsync always

pictures: dev ## Make the README's pictures from real runs
	$(WITH_CHROMIUM) $(BIN)/python -m scripts.pictures

reference: dev ## Write docs/commands.md, and add what is new to the snapshot of the interface
	$(BIN)/python -m scripts.reference

pins: ## Write the installed versions to constraints.txt
	$(BIN)/pip list --format freeze --exclude-editable --exclude pip --exclude setuptools > constraints.txt
