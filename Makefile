PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
ARCHITECTURES ?= amd64 arm64

.PHONY: demo test lint lab deb

demo: $(VENV)/.base
	$(BIN)/hushcount demo

# The tests mostly wait for real-time audio, so six run side by side.
test: $(VENV)/.dev
	$(BIN)/pytest -n 6 --dist worksteal $(PYTEST_ARGS)

lint: lab
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

# Training, evaluation and the audit. Their tests are skipped until this is made.
lab: $(VENV)/.lab

# Debian packages, in dist/. Either can be built on either architecture.
deb: build/uv/bin/uv
	PATH="$(CURDIR)/build/uv/bin:$$PATH" packaging/build-deb $(ARCHITECTURES)

build/uv/bin/uv:
	$(PYTHON) -m venv build/uv
	build/uv/bin/pip install --quiet uv

$(VENV)/.base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

# pysparkplug serves as an outside decoder only; its dependencies would downgrade paho.
$(VENV)/.dev: $(VENV)/.base
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/pip install --quiet --no-deps pysparkplug==0.6.1
	touch $@

$(VENV)/.lab: $(VENV)/.dev
	$(BIN)/pip install --quiet --editable '.[audit]'
	touch $@
