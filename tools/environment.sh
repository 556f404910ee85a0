# Sourced by every entry point. Names the pinned tools and installs the missing ones under the
# user's cache directory. Nothing here needs root or changes the system.

SEQCT_ROOT=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
SEQCT_CACHE=${SEQCT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/seqct}

# Each installation is named after its list of pins, so checkouts with different pins coexist.
pinned() { echo "$SEQCT_CACHE/$1-$(sha256sum <"$SEQCT_ROOT/tools/$2" | cut -c1-12)"; }
SEQCT_CONDA=$(pinned conda conda-packages.txt)
SEQCT_VENV=$(pinned venv requirements.txt)
SEQCT_SYSROOT=$(pinned sysroot debian-packages.txt)
export SEQCT_CACHE SEQCT_VENV SEQCT_SYSROOT PYTHONPYCACHEPREFIX=$SEQCT_CACHE/pycache
# With a prefix Python ignores even the standard library's bytecode, so it has to write its own.
unset PYTHONDONTWRITEBYTECODE

fail() {
  echo "seqct: $*" >&2
  exit 2
}

install_conda() {
  local installer
  installer=$(type -P micromamba mamba conda | head -n 1) || true
  [ -n "$installer" ] || fail "Bazel is installed with micromamba, mamba or conda: put one on PATH"
  "$installer" create --yes --quiet --prefix "$1" --override-channels --channel conda-forge \
    --file "$SEQCT_ROOT/tools/conda-packages.txt"
}

install_venv() {
  python3 -m venv "$1" && "$1/bin/pip" install --quiet -r "$SEQCT_ROOT/tools/requirements.txt"
}

install_sysroot() (
  mkdir -p "$1/apt/lists/partial" && cd "$1/apt" || exit
  local apt=(apt-get -qq -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD"
    -o Debug::NoLocking=1 -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update && xargs "${apt[@]}" download <"$SEQCT_ROOT/tools/debian-packages.txt" || exit
  for package in ./*.deb; do dpkg-deb --extract "$package" "$1" || exit; done
  rm -rf "$1/apt"
)

install_once() (
  [ -e "$2/.installed" ] && exit
  mkdir -p "$SEQCT_CACHE" && exec 9>"$2.lock" && flock 9 || fail "cannot write to $SEQCT_CACHE"
  [ -e "$2/.installed" ] && exit
  echo "seqct: installing $2" >&2
  rm -rf "$2"
  "install_$1" "$2" >&2 && touch "$2/.installed" || fail "could not install $2"
)

set_up() {
  type -P g++ >/dev/null || fail "g++ 12 or later is needed: install the g++ package"
  install_once conda "$SEQCT_CONDA" && install_once venv "$SEQCT_VENV" &&
    install_once sysroot "$SEQCT_SYSROOT"
}

# Names the gem5 to build the plug-in against, if the user has a built tree of a supported version.
SEQCT_GEM5=
gem5_tree=${GEM5_ROOT:-$HOME/gem5}
for gem5_binary in "$gem5_tree"/build/{X86,ALL}/gem5.opt; do
  if [ -z "$SEQCT_GEM5" ] && [ -x "$gem5_binary" ] &&
    grep -qs 'gem5Version = "24\.0\.' "$gem5_tree/src/base/version.cc"; then
    SEQCT_GEM5="$(stat -Lc %Y "$gem5_binary") $(realpath -s "$gem5_binary")"
  fi
done
export SEQCT_GEM5
