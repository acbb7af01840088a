# shellcheck shell=bash
# Sourced by environment.sh: the system's packages for a machine without conda, and the LibTorch inside pip's torch.

packages=(g++ cmake ninja-build ccache pkg-config python3-venv libboost-context-dev libboost-program-options-dev libyaml-cpp-dev libfmt-dev
  nlohmann-json3-dev libdlpack-dev libeigen3-dev zlib1g-dev libsodium-dev libarchive-dev libcurl4-openssl-dev
  libjpeg-dev libpng-dev libwebp-dev libtiff-dev libhwy-dev libgtest-dev libgmock-dev libbenchmark-dev
  libgif-dev libavif-dev libheif-dev libopenjp2-7-dev libcfitsio-dev libdcmtk-dev
  libicu-dev libpugixml-dev librapidcheck-dev)
torch_requirement='torch==2.13.*'

# apt_install PACKAGE... asks for nothing but sudo's password.
apt_install() {
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  say "Installing system packages: $*"
  { "${apt[@]}" update && "${apt[@]}" install -y "$@"; } >&2
}

# Elsewhere than on Debian and its kin, CMake names whatever library is missing.
install_system_packages() {
  type -P apt-get >/dev/null || return 0
  local installed
  installed=$(dpkg-query -W -f '${db:Status-Status}\n' "${packages[@]}" 2>/dev/null | grep -cx installed || true)
  ((installed >= ${#packages[@]})) && return
  apt_install "${packages[@]}" ||
    refuse "could not install the system packages" "have them installed, or install micromamba, which needs no root"
}

# Before torch is fetched, which takes a while.
require_build_tools() {
  local program version other_way="or install micromamba, which brings all that is needed"
  for program in "${CXX:-c++}" cmake ninja ccache pkg-config python3; do
    type -P "${program%% *}" >/dev/null || refuse "there is no $program on the PATH" "install it, $other_way"
  done
  version=$(cmake --version | sed -n 's/^cmake version //p')
  printf '%s\n' 3.25 "$version" | sort --version-sort --check=quiet ||
    refuse "CMake is $version, expected 3.25 or newer" "use Debian 12, Ubuntu 24.04 or a later one, $other_way"
}

# The default wheel brings gigabytes for CUDA, so for the CPU it is the second choice.
install_torch() {
  say "Installing $torch_requirement in $1; this happens once."
  python3 -m venv "$1" || return
  if [[ ${device:?} == cuda ]]; then
    "$1/bin/pip" install --quiet "$torch_requirement" 'nvidia-cuda-crt==13.0.*' 'nvidia-cuda-cccl==13.0.*'
    return
  fi
  "$1/bin/pip" install --quiet --retries 1 --no-deps --index-url https://download.pytorch.org/whl/cpu \
    "$torch_requirement" 2>/dev/null || "$1/bin/pip" install --quiet "$torch_requirement"
}

# Sets `torch_folder`. SSLRUN_TORCH names the `torch` folder of an installation that is already there.
find_pip_torch() {
  local venv=${cache:?}/pip-${torch_requirement//[^a-z0-9]/}-$device
  torch_folder=${SSLRUN_TORCH:-}
  [[ -n $torch_folder ]] && return
  once "$venv" install_torch "$venv"
  torch_folder=$(echo "$venv"/lib/python3*/site-packages/torch)
}
