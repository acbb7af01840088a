# The peers that tools/bench measures against, and the libraries that it holds results to.
name: ssl-run-bench
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - pytorch=2.13.*=cpu_mkl*
  - torchvision=0.28
  - lightly
  - lightning
  - minio-server
  - psutil
  - timm
  - safetensors
  - scikit-learn
  - transformers
  - pip
  # conda-forge's builds of these need another protobuf than its PyTorch does.
  - pip: [boto3, datasets, onnx, onnxruntime, webdataset]
