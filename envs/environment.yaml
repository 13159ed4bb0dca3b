# The dependencies alone: in a checkout, `snakemake --cores all` runs the source under src/.
name: chomp
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - filelock
  - h5py=3.16
  - imagecodecs
  - jinja2=3.1
  - matplotlib-base=3.11
  - natsort
  - numba=0.68
  - numpy=2.4
  - pandas=3
  - pillow
  - psutil=7
  - pydantic=2
  - pyyaml=6
  - rich
  - scipy=1.17
  - threadpoolctl=3
  - tifffile
  - typer
  - pip
  - pip:
      - roifile
      - snakemake==9.27.2
      - snakemake-executor-plugin-slurm==2.8.0
