# shellcheck shell=bash
# Functions that install what the scripts lack, and say so.

# Installs Debian packages. Elsewhere, names them and fails.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "Please install your system's equivalent of these Debian packages: $*" >&2
    return 1
  fi
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  [ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
  echo "Installing $*" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# need_command COMMAND PACKAGE...
need_command() {
  command -v "$1" >/dev/null || install_packages "${@:2}"
}

# need_header HEADER PACKAGE...
need_header() {
  echo "#include <$1>" | c++ -E -x c++ - >/dev/null 2>&1 || install_packages "${@:2}"
}

# need_python MODULE PACKAGE: sets PYTHON to an interpreter that can import the module.
need_python() {
  for PYTHON in python3 /usr/bin/python3; do
    export PYTHON
    "$PYTHON" -c "import $1" 2>/dev/null && return
  done
  install_packages "$2"
}

# need_venv FOLDER PACKAGE...: a virtual environment with these packages from PyPI.
need_venv() {
  [ "$(cat "$1/packages" 2>/dev/null)" = "${*:2}" ] && return
  local PYTHON
  need_python ensurepip python3-venv
  echo "Installing ${*:2} into $1" >&2
  "$PYTHON" -m venv --clear "$1"
  "$1/bin/pip" install --quiet --disable-pip-version-check "${@:2}"
  echo "${*:2}" >"$1/packages"
}

# need_conda FOLDER PACKAGE...: an environment with these packages from conda-forge.
need_conda() {
  [ "$(cat "$1/packages" 2>/dev/null)" = "${*:2}" ] && return
  if ! command -v micromamba >/dev/null; then
    echo "Please install micromamba, which fetches ${*:2} from conda-forge" >&2
    return 1
  fi
  echo "Installing ${*:2} into $1" >&2
  micromamba create --yes --quiet --prefix "$1" --channel conda-forge "${@:2}" >/dev/null
  echo "${*:2}" >"$1/packages"
}

# need_debian_tree FOLDER RELEASE PACKAGE...: these packages of a Debian release and all that they need,
# unpacked into a folder.
need_debian_tree() {
  [ "$(cat "$1.packages" 2>/dev/null)" = "${*:2}" ] && return
  need_command mmdebstrap mmdebstrap debian-archive-keyring
  echo "Unpacking ${*:3} of Debian $2 into $1" >&2
  rm -rf "$1"
  mmdebstrap --quiet --mode=chrootless --variant=extract --include="${*:3}" "$2" "$1"
  echo "${*:2}" >"$1.packages"
}

# The libraries that write and read tables, which the tests and the benchmark compare with.
need_tables() {
  need_venv target/tables 'pandas==3.*' 'polars==2.*' 'pyarrow==27.*'
}

# Other projects' clients of the service. MLServer's protobuf is too old for a later tritonclient.
need_clients() {
  # MLServer needs parts of OpenTelemetry that must be of one release, which pip does not find by itself.
  need_venv target/clients 'tritonclient[http,grpc]==2.75.*' 'mlserver==1.7.0' 'prometheus_client==0.*' \
    opentelemetry-instrumentation-{fastapi,grpc}==0.67b1 opentelemetry-{sdk,exporter-otlp-proto-grpc}==1.46.1
}

# need_wheel FOLDER PACKAGE PLATFORM: a wheel from PyPI without what it depends on, whatever this system's C library is.
need_wheel() {
  [ -d "$1" ] || python3 -m pip install --quiet --disable-pip-version-check --no-deps --no-compile \
    --only-binary=:all: --platform "$3" --target "$1" "$2"
}

# need_device COMMAND...: installs PoCL if the command, a program of ours, finds no OpenCL device at all.
need_device() {
  case $("$@" 2>&1 || true) in *"no OpenCL"*) install_packages pocl-opencl-icd ocl-icd-libopencl1 ;; esac
}
