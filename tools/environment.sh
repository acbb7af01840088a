# shellcheck shell=bash
# Sourced by the scripts beside it: finds or makes the dependencies, and builds. Nothing here writes to stdout.
#
#   SSLRUN_CACHE   where environments, compiled objects and data are kept (default: ~/.cache/ssl-run)
#   SSLRUN_SETUP   conda or system (default: conda on x86-64, if micromamba, mamba or conda is on the PATH)
#   SSLRUN_DEVICE  cpu, or cuda to build against pip's CUDA torch (default: cuda if nvidia-smi lists a GPU)
#   SSLRUN_BUILD   the build folder (default: build/ in the checkout, or build-cuda/)

say() { printf '%s\n' "$*" >&2; }

refuse() {
  say "error: $1"
  say "  fix: $2"
  exit 2
}

[[ $(uname -s) == Linux ]] || refuse "this system is $(uname -s), expected Linux" "use a Linux container or machine"

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=$(realpath -ms -- "${SSLRUN_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/ssl-run}")
device=${SSLRUN_DEVICE:-$([[ $(nvidia-smi -L 2>/dev/null) == GPU* ]] && echo cuda || echo cpu)}
build=$(realpath -ms -- "${SSLRUN_BUILD:-$root/build$([[ $device == cpu ]] || echo "-$device")}")
conda=${MAMBA_EXE:-$(type -P micromamba mamba conda | head -n 1 || true)}
conda=${conda:-${CONDA_EXE:-}}
setup=${SSLRUN_SETUP:-$([[ -n $conda && $(uname -m) == x86_64 ]] && echo conda || echo system)}
sanitizer=

# once FOLDER COMMAND...: runs the command, which fills the folder, unless it has succeeded before.
once() {
  local folder=$1
  shift
  [[ -e $folder/.complete ]] && return
  mkdir -p "$(dirname "$folder")"
  (
    flock 9
    [[ -e $folder/.complete ]] && exit
    rm -rf "$folder"
    "$@" >&2 || refuse "could not set up $folder" "mend what the lines above report, and run this again"
    touch "$folder/.complete"
  ) 9>"$folder.lock"
}

create_with_conda() {
  say "Setting up $2 from $1; this happens once."
  if [[ ${conda##*/} == conda ]]; then
    "$conda" env create --quiet --prefix "$2" --file "$1"
  else
    "$conda" env create --quiet --yes --prefix "$2" --file "$1"
  fi
}

# conda_environment FILE: sets `prefix`. The folder is named after the file's content, so a change makes a new one.
conda_environment() {
  [[ -n $conda ]] || refuse "there is no micromamba, mamba or conda on the PATH" "install one of them"
  prefix=$cache/env-$(sha256sum <"$1" | cut -c 1-12)
  once "$prefix" create_with_conda "$1" "$prefix"
  export PATH=$prefix/bin:$PATH
}

# Python is there to install pip's torch with.
conda_environment_without_libtorch() {
  local file=$cache/cuda-environment-$$.yml
  mkdir -p "$cache"
  sed 's/- libtorch=.*/- python=3.12/' "$root/environment.yml" >"$file"
  conda_environment "$file"
  rm "$file"
}

# Sets `cmake_options`, and puts the build tools on the PATH.
set_up() {
  [[ $device =~ ^(cpu|cuda)$ ]] || refuse "SSLRUN_DEVICE is '$device', expected cpu or cuda" "set it to one of those, or unset it"
  # shellcheck source=tools/system-packages.sh
  source "$root/tools/system-packages.sh"
  local places=() tools
  case $setup in
    conda)
      if [[ $device == cpu ]]; then conda_environment "$root/environment.yml"; else conda_environment_without_libtorch; fi
      places=("$prefix")
      tools=$prefix/bin/$(uname -m)-conda-linux-gnu
      cmake_options=("-DCMAKE_C_COMPILER=$tools-gcc" "-DCMAKE_CXX_COMPILER=$tools-g++" -DCMAKE_LINKER_TYPE=MOLD)
      ;;
    system)
      install_system_packages
      require_build_tools
      cmake_options=()
      ;;
    *) refuse "SSLRUN_SETUP is '$setup', expected conda or system" "set it to one of those, or unset it" ;;
  esac
  if [[ $setup == system || $device == cuda ]]; then
    find_pip_torch
    places+=("$torch_folder")
  fi
  cmake_options=("-DCMAKE_PREFIX_PATH=$(IFS=';' && echo "${places[*]}")" "${cmake_options[@]}")
  [[ $device == cpu ]] || cmake_options+=(-DSSLRUN_CUDA=ON)
  cmake_options+=(-DCMAKE_C_COMPILER_LAUNCHER=ccache -DCMAKE_CXX_COMPILER_LAUNCHER=ccache)
  export CCACHE_DIR=${CCACHE_DIR:-$cache/ccache} CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1
}

# A file that includes LibTorch needs about 2 GB to compile.
build_jobs() {
  local by_memory
  by_memory=$(awk '/^MemTotal/ { print int($2 / 2000000) + 1 }' /proc/meminfo)
  echo "${CMAKE_BUILD_PARALLEL_LEVEL:-$(($(nproc) < by_memory ? $(nproc) : by_memory))}"
}

# build_target TARGET...: silent when there is nothing to do. `sanitizer`, if it is set, is given as SSLRUN_SANITIZE.
build_target() {
  set_up
  [[ -z $sanitizer ]] || cmake_options+=("-DSSLRUN_SANITIZE=$sanitizer")
  mkdir -p "$build"
  (
    flock 9
    if [[ $(cat "$build/.options" 2>/dev/null) != "$root ${cmake_options[*]}" ]]; then
      rm -rf "$build/CMakeCache.txt" "$build/CMakeFiles"
      cmake -S "$root" -B "$build" -G Ninja --log-level=WARNING "${cmake_options[@]}" >&2
      echo "$root ${cmake_options[*]}" >"$build/.options"
    fi
    [[ $(ninja -C "$build" -n "$@" 2>&1) == *"no work to do"* ]] || ninja -C "$build" -j "$(build_jobs)" "$@" >&2
  ) 9>"$build/.lock"
}
