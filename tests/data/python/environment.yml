# The reference readers and writers of data, and the object store, that the tests use. .ci/run makes this environment.
name: ssl-run-data
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - minio-server
  - pytest
  - pip
  # Their wheels bring their own codecs, so they are no copy of the libraries that they check.
  - pip: [astropy, boto3, numpy, pillow, pillow-heif, pyarrow, pydicom, pylibjpeg, pylibjpeg-openjpeg, pyjpegls, rasterio, safetensors]
