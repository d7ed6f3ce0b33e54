"""Measures hutch against its targets: `python -m bench [--quick] [NAME...]`.

Contenders take turns within one run, and targets are ratios where they can be, because a ratio carries over
to another machine and a time does not. To add a measurement, see `bench.families`.
"""
