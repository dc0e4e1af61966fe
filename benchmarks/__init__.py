"""Times deglare beside its peers. `python -m benchmarks --help` lists the sections."""
