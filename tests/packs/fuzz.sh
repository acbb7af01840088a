# shellcheck shell=bash disable=SC2034,SC2154
# For tools/fuzz: packs, their signatures, and the rules of trust.

targets=(pack signature)
sources=(tests/packs/targets.cpp core/packs/{homes,index,libraries,minisign,pack,reference,rules,trust}.cpp
  core/packs/transfer/untar.cpp core/config/{keys,node,yaml}.cpp core/base/{digest,files,install_paths,problems,text}.cpp
  core/hooks/native/elf.cpp core/hooks/manifest/{manifest,hook_method}.cpp)
flags=("-DSSLRUN_SOURCE_DIR=\"$root\"")
libraries=(-larchive -lsodium -lyaml-cpp)

seed() {
  local frozen=tests/packs/v1 key format
  key=$(tail -n 1 $frozen/frozen.pub)
  if [[ $1 == signature ]]; then
    cp $frozen/frozen.pub $frozen/frozen/pack.yaml.minisig "$2"
    (build_target ssl-run)
    [[ -e $2/new.key ]] || "$build/bin/ssl-run" pack keygen "$2/new" --no-password >&2
    return
  fi
  for format in ustar pax gnu; do
    { printf a && tar -C $frozen --format=$format -b 1 -c frozen; } >"$2/$format"
  done
  { printf a && tar -C $frozen/frozen -cz .; } >"$2/gzip"
  { printf i && cat $frozen/frozen/pack.yaml; } >"$2/index"
  printf 'tsigners: {a: {key: %s, packs: [frozen]}}\nrevoked: {a@1.0: why, %s: why}\n' "$key" "$key" >"$2/trust"
  printf 'psigners: {a: %s}\nrequire_signed: no\nrequired: [nan_check, a@1/b]\n' "$key" >"$2/policy"
  printf 'prequired: {b: {use: a/b, every: 3}}\nrevoked: {992DEB0138FD3FDB: why}\n' >"$2/options"
  printf 'rteam@1.2-rc1@sha256:%064d' 0 >"$2/reference"
}
