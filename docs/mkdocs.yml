# `make site` copies the manual, and the files that it links to, into build/manual.
site_name: chomp
docs_dir: ../build/manual
site_dir: ../build/site
use_directory_urls: false
strict: true
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
markdown_extensions: [tables, pymdownx.superfences, {toc: {permalink: true}}]
nav:
  - Overview: README.md
  - Tutorial: docs/tutorial.md
  - Studies:
      - docs/studies.md
      - docs/own_parts.md
      - examples/README.md
      - docs/figures.md
      - docs/cluster.md
  - Calcium imaging:
      - docs/recordings.md
      - docs/motion.md
      - docs/curation.md
      - docs/exports.md
      - docs/deconvolution.md
      - docs/imaging.md
  - Sources of any shape:
      - docs/localisation.md
      - docs/choosing.md
      - docs/method.md
      - docs/reproduction.md
  - Reference:
      - docs/api.md
      - config/README.md
      - results/README.md
      - docs/files.md
      - docs/measurements.md
      - docs/data.md
      - docs/architecture.md
      - CHANGELOG.md
