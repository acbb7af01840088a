# shellcheck shell=bash disable=SC2154
# Exports in the real ONNX Runtime and the real torch.load, from the environment that torchrun is in.

test_onnx_gives_our_features_for_any_batch_and_torch_loads_with_weights_only() {
  [[ -n ${SSLRUN_TORCHRUN:-} ]] || skip "SSLRUN_TORCHRUN is not set"
  local saved=$here/../model/saved place=0 trunk
  echo "{data: {train: $saved/images.npy, normalize: {mean: 0.4, std: 0.3}}, train: {batch_size: 2, precision: fp32}}" >run.yaml
  for trunk in convnet "{name: resnet50, width: 2}" "{weights: $saved/dinov2_registers, pool: mean}" \
    "{weights: $saved/dinov3_gated_in_shards, lora_rank: 2}"; do
    place=$((place + 1))
    expect_status 0 "$root/bin/ssl-run" run.yaml --out "out$place" --set "trunk=$trunk" --set optimizer.lr=1e-3 --no-rehearsal
    expect_status 0 "$root/bin/ssl-run" embed "out$place" --data "$saved/images.npy" --to "$place.npy" --patches
    for format in onnx torch safetensors; do
      expect_status 0 "$root/bin/ssl-run" export "out$place" --to "$place.$format" --format "$format"
    done
  done
  "$(dirname "$SSLRUN_TORCHRUN")/python" "$here/../model/in_python.py" "$saved/images.npy" "$place"
}
