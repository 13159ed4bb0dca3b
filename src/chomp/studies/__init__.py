"""Studies: from one YAML file to batches of trials, tables and figures."""
