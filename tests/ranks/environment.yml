# The real torchrun, which a test starts a job with, and the libraries that exports are loaded in. .ci/run makes this environment.
name: ssl-run-torchrun
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - pytorch=2.13.*=cpu_mkl*
  - safetensors
  - pip
  # conda-forge's build needs another protobuf than its PyTorch does.
  - pip: [onnxruntime]
