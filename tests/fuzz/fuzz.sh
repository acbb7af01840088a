# shellcheck shell=bash disable=SC2034,SC2154
# For tools/fuzz: hooks' files, and configs.

targets=(elf manifest config)
sources=(tests/fuzz/targets.cpp core/config/{,*/}*.cpp core/base/{files,problems,text}.cpp
  core/hooks/native/elf.cpp core/hooks/manifest/{manifest,hook_method}.cpp)
libraries=(-lyaml-cpp)

seed() {
  local hook plugins=$build/lib/sslrun/plugins
  case $1 in
    elf) cp "$plugins/nan_check.so" "$2" ;;
    manifest)
      (build_target lr_schedule)
      for hook in nan_check lr_schedule; do
        llvm-objcopy -O binary --only-section=.note.sslrun "$plugins/$hook.so" "$work/note"
        tail -c +21 "$work/note" >"$2/$hook"
      done
      ;;
    config)
      cp configs/*.yaml "$2"
      printf '%s\0' 'data: &d {train: a, <<: {workers: 1}}' 'modules.trunk.*.frozen=yes' 'optimizer={name: lars}' \
        'eval.knn=off' >"$2/sets"
      ;;
  esac
}
