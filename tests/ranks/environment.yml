# The real torchrun, which a test starts a job with. .ci/run makes this environment.
name: ssl-run-torchrun
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - pytorch=2.13.*=cpu_mkl*
