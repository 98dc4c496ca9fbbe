"""Speed beside the peers. From Testing/, `python -m benchmarks [TOPIC...]` prints the tables in the docs."""
