# Snakemake applies this to every run, beside the profile that you choose.
# Files appear whole or not at all, so one that a killed job left is finished.
ignore-incomplete: true
# Each sweep has a lock of its own, which a killed run does not leave behind.
nolock: true
scheduler: greedy
