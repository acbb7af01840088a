# shellcheck shell=bash disable=SC2154
# Weights by their name on the hub, from a server on loopback.
saved=$here/../model/saved
commit=cccccccccccccccccccccccccccccccccccccccc

# serve FAULT [MODEL]
serve() {
  need python3
  echo "$1" >fault
  python3 "$here/../model/hub.py" "$saved/${2:-dinov2}" &
  server=$!
  trap 'kill "$server" 2>/dev/null || true; rm -rf "$work"' EXIT
  until [[ -e port ]]; do sleep 0.05; done
  unset HF_HUB_CACHE HF_HUB_OFFLINE HF_TOKEN_PATH
  export HF_HOME=$PWD/hf HF_TOKEN=hush no_proxy=127.0.0.1,localhost
  HF_ENDPOINT=http://127.0.0.1:$(<port)
  export HF_ENDPOINT
  echo "{data: {train: $saved/images.npy}, trunk: {weights: 'hf:org/tiny'}, train: {batch_size: 2, threads: 1}}" >run.yaml
}

expect_whole() { cmp "$saved/dinov2/model.safetensors" "hf/hub/models--org--tiny/snapshots/$commit/model.safetensors"; }

test_a_run_records_the_revision_and_digest_and_resumes_with_neither_hub_nor_cache() {
  serve none
  expect_status 0 "$root/bin/ssl-run" run.yaml --out out --no-rehearsal
  expect_whole
  expect_in out/config.yaml "hf:org/tiny@$commit" "sha256:$(sha256sum <"$saved/dinov2/model.safetensors" | cut -c 1-64)"
  expect_in log "/config.json None Bearer hush" "GET /cdn/model.safetensors None None"
  ! grep -r hush out || fail "the token is stored"
  kill "$server"
  expect_status 0 "$root/bin/ssl-run" check run.yaml
  expect_in output "the copy in the cache is used"
  HF_HUB_OFFLINE=1 expect_status 0 "$root/bin/ssl-run" check run.yaml
  rm -r hf
  HF_HUB_OFFLINE=1 expect_status 2 "$root/bin/ssl-run" check run.yaml
  expect_status 0 "$root/bin/ssl-run" run.yaml --out out --resume auto --set train.epochs=3
  expect_in output "resuming after step 2"
}

test_a_cache_that_python_filled_in_part_is_completed_or_doubted() {
  serve none
  local pinned=(check run.yaml --json --set "trunk.weights=hf:org/tiny@$commit")
  expect_status 0 "$root/bin/ssl-run" check run.yaml
  rm "hf/hub/models--org--tiny/snapshots/$commit/preprocessor_config.json"
  HF_HUB_OFFLINE=1 expect_status 0 "$root/bin/ssl-run" check run.yaml
  expect_in output "the cache lacks preprocessor_config.json"
  expect_status 0 "$root/bin/ssl-run" "${pinned[@]}"
  expect_in output "0.3, 0.3, 0.3"
}

test_a_config_that_the_model_lacks_is_asked_for_once() {
  serve none dinov3
  expect_status 0 "$root/bin/ssl-run" check run.yaml
  rm log
  expect_status 0 "$root/bin/ssl-run" check run.yaml --set "trunk.weights=hf:org/tiny@$commit"
  [[ ! -e log ]] || fail "the hub was asked again"
}

test_a_download_goes_on_after_each_cut() {
  serve cut
  expect_status 0 "$root/bin/ssl-run" check run.yaml
  expect_whole
  expect_in log bytes=9000- bytes=18000-
}

test_the_next_command_goes_on_after_an_outage() {
  serve outage
  expect_status 2 "$root/bin/ssl-run" check run.yaml
  expect_in output "status 503" "it goes on where it stopped"
  echo none >fault
  rm log
  expect_status 0 "$root/bin/ssl-run" check run.yaml
  expect_whole
  expect_in log "GET /cdn/model.safetensors bytes=9000-"
}

test_other_bytes_than_were_promised_are_not_kept() {
  serve corrupt
  expect_status 2 "$root/bin/ssl-run" check run.yaml
  expect_in output "another digest"
  echo none >fault
  expect_status 0 "$root/bin/ssl-run" check run.yaml
  expect_whole
}

test_a_misspelt_or_malformed_name_is_refused() {
  serve none
  expect_status 2 "$root/bin/ssl-run" check run.yaml --set trunk.weights=hf:facebook/dinov2-smal
  expect_in output "closest: facebook/dinov2-small" HF_TOKEN "1 problem"
  for name in hf:tiny hf:org/../x hf:org/tiny@../y; do
    expect_status 2 "$root/bin/ssl-run" check run.yaml --set "trunk.weights=$name"
    expect_in output "expected hf:ORG/NAME"
  done
}
