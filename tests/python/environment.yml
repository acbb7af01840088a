# The Python that the tests run hooks, models, exports and torchrun in. .ci/run makes this environment.
name: ssl-run-python
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - pytorch=2.13.*=cpu_mkl*
  - torchvision=0.28
  - timm
  - transformers
  - safetensors
  - cloudpickle
  - optuna
  - pytest
  - pip
  # conda-forge's builds of these need another protobuf than its PyTorch does.
  - pip: [mlflow, onnxruntime, wandb]
