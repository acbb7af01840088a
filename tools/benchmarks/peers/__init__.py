"""The programs that ssl-run is measured against. With tools/benchmarks on PYTHONPATH: python -m peers.NAME --help

What stands here must precede the import of their libraries.
"""

import os

os.environ["LIGHTLY_DID_VERSION_CHECK"] = "True"  # or importing it asks its makers for a newer version
