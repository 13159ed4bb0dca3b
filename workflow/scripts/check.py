from chomp_job import start

start(snakemake)

import logging
import sys
from pathlib import Path

from chomp.studies.outcome import total_failures

failures = total_failures(Path(manifest).parent for manifest in snakemake.input.manifests)
for failure in failures:
    logging.getLogger("chomp").error(failure)
sys.exit(bool(failures))
