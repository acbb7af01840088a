"""in_python.py IMAGES COUNT checks what in_python.sh has exported."""

import json
import sys

import numpy
import onnxruntime
import torch
from safetensors.torch import load_file

for place in range(1, int(sys.argv[2]) + 1):
    session = onnxruntime.InferenceSession(f"{place}.onnx")
    mean, std = (json.loads(session.get_modelmeta().custom_metadata_map[key]) for key in ("mean", "std"))
    inputs = ((numpy.load(sys.argv[1]) / 255 - mean) / std).transpose(0, 3, 1, 2).astype(numpy.float32)
    for rows in ([1], [0, 1, 1, 0, 1]):
        features, patches = session.run(["features", "patch_features"], {"pixel_values": inputs[rows]})
        numpy.testing.assert_allclose(features, numpy.load(f"{place}.npy")[rows], rtol=0, atol=1e-4)
        numpy.testing.assert_allclose(patches, numpy.load(f"{place}.patches.npy")[rows], rtol=0, atol=1e-4)
    torch.testing.assert_close(
        torch.load(f"{place}.torch", weights_only=True), load_file(f"{place}.safetensors"), rtol=0, atol=0
    )
