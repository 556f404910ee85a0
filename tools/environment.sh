# Sourced by every entry point. Names the pinned tools and installs the missing ones under the
# user's cache directory. Nothing here needs root or changes the system.

SEQCT_ROOT=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
SEQCT_CACHE=${SEQCT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/seqct}
[[ $SEQCT_CACHE = /* ]] || SEQCT_CACHE=$PWD/$SEQCT_CACHE

# Each installation is named after all that it depends on, so that checkouts with different pins
# coexist, as do systems that share a home folder.
named() { echo "$SEQCT_CACHE/$1-$(sha256sum | cut -c1-12)"; }
system=$(grep -shE '^(ID|VERSION_ID)=' /etc/os-release || true)
SEQCT_CONDA=$(named conda <"$SEQCT_ROOT/tools/conda-packages.txt")
venv_for() { cat "$SEQCT_ROOT/tools/requirements.txt" - <<<"$system$1" | named venv; }
SEQCT_VENV=$(venv_for "")
if [ -n "${SEQCT_PYTHON:-}" ] && ! [ "$SEQCT_VENV/bin/python" -ef "$(type -P "$SEQCT_PYTHON")" ]; then
  SEQCT_VENV=$(venv_for "$SEQCT_PYTHON")
fi
SEQCT_SYSROOT=$(cat "$SEQCT_ROOT/tools/libraries.toml" - <<<"$system" | named sysroot)
export SEQCT_CACHE SEQCT_VENV SEQCT_SYSROOT PYTHONPYCACHEPREFIX=$SEQCT_CACHE/pycache
# With a prefix Python ignores even the standard library's bytecode, so it has to write its own.
unset PYTHONDONTWRITEBYTECODE

host_python=${SEQCT_PYTHON:-python3}
oldest_gcc=12

fail() {
  echo "seqct: $*" >&2
  exit 2
}

conda_installer() { type -P micromamba mamba conda | head -n 1; }

has_compiler() {
  local version
  version=$(g++ -dumpversion 2>/dev/null) && [ "${version%%.*}" -ge $oldest_gcc ] &&
    type -P gcc >/dev/null
}

# Names everything that is missing at once, before anything is downloaded.
check_host() {
  [ "$(uname -sm)" = "Linux x86_64" ] || fail "x86-64 Linux is needed, and this is $(uname -sm)"
  local missing=() headers
  has_compiler || missing+=("g++ $oldest_gcc or later (package g++)")
  if ! headers=$("$host_python" -c 'import sys, sysconfig
assert sys.version_info >= (3, 11)
print(sysconfig.get_path("include"))' 2>/dev/null); then
    missing+=("Python 3.11 or later as $host_python, with its headers (package python3-dev)")
  elif [ ! -e "$headers/Python.h" ]; then
    missing+=("Python's headers (package python3-dev)")
  fi
  [ -n "$(conda_installer)" ] || missing+=("micromamba, mamba or conda, on PATH")
  [ ${#missing[@]} = 0 ] || fail "install $(printf '%s; ' "${missing[@]}" | sed 's/; $//')"
}

conda_create() {
  "$(conda_installer)" create --yes --quiet --override-channels --channel conda-forge --prefix "$@"
}

install_conda() { conda_create "$1" --file "$SEQCT_ROOT/tools/conda-packages.txt"; }

install_venv() {
  local pip=("$1/bin/python" -m pip)
  # Debian and Ubuntu keep the pip of a new environment in a package of its own.
  if ! "$host_python" -m venv "$1"; then
    pip=("$1/conda/bin/python" -m pip --python "$1/bin/python")
    "$host_python" -m venv --clear --without-pip "$1" && conda_create "$1/conda" pip || return
  fi
  "${pip[@]}" install --quiet --disable-pip-version-check pip -r "$SEQCT_ROOT/tools/requirements.txt" &&
    rm -rf "$1/conda"
}

install_sysroot() { "$SEQCT_VENV/bin/python" "$SEQCT_ROOT/tools/libraries.py" "$1" "$(conda_installer)"; }

# A Python environment is lost when the interpreter that it links to is removed.
is_installed() { [ -e "$1/.installed" ] && [[ $1 != "$SEQCT_VENV" || -x $1/bin/python ]]; }

lock() { { mkdir -p "$SEQCT_CACHE" && exec 9>"$1.lock"; } 2>/dev/null && flock 9 || fail "cannot write to $SEQCT_CACHE"; }

install_once() (
  is_installed "$2" && exit
  check_host
  lock "$2"
  is_installed "$2" && exit
  echo "seqct: installing $2" >&2
  rm -rf "$2"
  "install_$1" "$2" &>"$2.log" </dev/null || fail "$(grep . "$2.log" | tail -n 1) (more in $2.log)"
  touch "$2/.installed"
  [ "$1" != sysroot ] || name_missing_libraries
)

lacks_a_library() { grep -qs '"remedy"' "$SEQCT_SYSROOT/libraries.json"; }

name_missing_libraries() {
  ! lacks_a_library || echo "seqct: an optional library is missing: \`./seqct doctor\` says what that turns off" >&2
}

look_again_for_libraries() (
  lacks_a_library && is_installed "$SEQCT_SYSROOT" || exit 0
  lock "$SEQCT_SYSROOT"
  install_sysroot "$SEQCT_SYSROOT" &>"$SEQCT_SYSROOT.log" </dev/null
)

set_up() {
  has_compiler || check_host
  install_once conda "$SEQCT_CONDA" && install_once venv "$SEQCT_VENV" &&
    install_once sysroot "$SEQCT_SYSROOT" || exit
}

# Names the gem5 to build the plug-in against, if the user has a built tree of a supported version.
SEQCT_GEM5=
gem5_tree=${GEM5_ROOT:-$HOME/gem5}
for gem5_binary in "$gem5_tree"/build/{X86,ALL}/gem5.opt; do
  if [ -z "$SEQCT_GEM5" ] && [ -x "$gem5_binary" ] &&
    grep -qs 'gem5Version = "24\.[01]\.' "$gem5_tree/src/base/version.cc"; then
    SEQCT_GEM5="$(stat -Lc %Y "$gem5_binary") $(realpath -s "$gem5_binary")"
  fi
done
export SEQCT_GEM5
