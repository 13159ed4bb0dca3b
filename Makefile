# Options for Snakemake go in ARGS, as in: make paper ARGS="--cores 4"
PYTHON ?= python3
VENV ?= .venv
STUDY ?= config/quick.yaml
BIN = $(VENV)/bin
RUN = "$(BIN)/chomp" run

.PHONY: quick paper figure4 beyond report install test test-slurm lint reference

quick paper beyond: install
	$(RUN) config/$@.yaml $(ARGS)

figure4: install
	$(RUN) config/paper.yaml --sweep figure4 $(ARGS)

report: install
	$(RUN) "$(STUDY)" $(ARGS)
	$(RUN) "$(STUDY)" $(ARGS) --report "results/$(basename $(notdir $(STUDY))).html"

install: $(VENV)/requirements.installed

test: $(VENV)/requirements-dev.installed
	"$(BIN)/pytest" --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

# Needs root and Debian's SLURM packages: see tests/studies/local-slurm.sh.
test-slurm: $(VENV)/requirements-dev.installed
	tests/studies/local-slurm.sh "$(BIN)/pytest" -m slurm tests/studies $(ARGS)

lint: $(VENV)/requirements-dev.installed
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/snakefmt" --check Snakefile workflow
	"$(BIN)/snakemake" --lint

reference: install
	"$(BIN)/python" -m chomp.studies.reference config/README.md

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "chomp needs Python 3.11+")'
	$(PYTHON) -m venv "$(VENV)"

$(VENV)/%.installed: envs/%.txt envs/requirements.txt pyproject.toml | $(BIN)/python
	"$(BIN)/python" -m pip install --quiet --disable-pip-version-check --no-deps --requirement $<
	"$(BIN)/python" -m pip install --quiet --disable-pip-version-check --no-build-isolation --editable .
	touch "$(VENV)/requirements.installed" "$@"
