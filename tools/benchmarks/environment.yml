# The peer that tools/bench measures against.
name: ssl-run-bench
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - pytorch=2.13.*=cpu_mkl*
