# Options for Snakemake or pytest go in ARGS, as in: make paper ARGS="--cores 4"
PYTHON ?= python3
VENV ?= .venv
STUDY ?= config/quick.yaml
BIN = $(VENV)/bin
RUN = "$(BIN)/chomp" run
PIP = "$(BIN)/python" -m pip install --quiet --disable-pip-version-check --no-deps
DEV = $(VENV)/requirements-dev.installed

.PHONY: quick paper figure4 beyond report install test test-slurm lint reference site

quick paper beyond: install
	$(RUN) config/$@.yaml $(ARGS)

figure4: install
	$(RUN) config/paper.yaml --sweep figure4 $(ARGS)

report: install
	$(RUN) "$(STUDY)" $(ARGS) --report "results/$(basename $(notdir $(STUDY))).html"

install: $(VENV)/compiled

test: $(DEV) install
	"$(BIN)/pytest" --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

# Needs root and Debian's SLURM packages: see tests/studies/local-slurm.sh.
test-slurm: $(DEV) install
	tests/studies/local-slurm.sh "$(BIN)/pytest" -m slurm tests/studies $(ARGS)

lint: $(DEV)
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/snakefmt" --check Snakefile workflow
	"$(BIN)/snakemake" --lint

# The pages that are made from the code and from the benchmarks' results.
reference: $(VENV)/requirements.installed
	"$(BIN)/python" -m chomp.studies.reference config/README.md
	"$(BIN)/python" docs/generators/api.py > docs/api.md
	"$(BIN)/python" docs/generators/measurements.py > docs/measurements.md

# The manual links to examples and source files, so the site is built from a copy of them all.
site: $(DEV)
	rm -rf build/manual && mkdir -p build/manual
	git ls-files -z | xargs -0 cp --no-dereference --parents --target-directory build/manual
	"$(BIN)/mkdocs" build --config-file docs/mkdocs.yml
	@echo Open build/site/index.html

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "chomp needs Python 3.11+")'
	$(PYTHON) -m venv "$(VENV)"

$(VENV)/%.installed: envs/%.txt envs/requirements.txt pyproject.toml | $(BIN)/python
	$(PIP) --requirement $<
	$(PIP) --no-build-isolation --editable .
	touch "$(VENV)/requirements.installed" "$@"

$(VENV)/compiled: $(VENV)/requirements.installed
	"$(BIN)/chomp" compile
	touch "$@"
