# Sourced by the other scripts and by bench/run: where tools go, and how Python environments are made.

export SILT_TEST_TOOLS=${SILT_TEST_TOOLS:-$HOME/.cache/siltline-tests}
export PATH=$PATH:$SILT_TEST_TOOLS/conda/bin
mkdir -p "$SILT_TEST_TOOLS"

say() { echo "==> $*" >&2; }
fail() { echo "error: $*" >&2; exit 1; }

# ensure_venv NAME REQUIREMENTS: a Python environment that holds the pinned packages.
ensure_venv() {
    local venv=$SILT_TEST_TOOLS/$1
    cmp -s "$2" "$venv/installed.txt" && return
    say "Installing Python packages into $venv"
    [ -x "$venv/bin/pip" ] || python3 -m venv "$venv" || fail "install Python 3.11 or later, with its venv module"
    "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$2"
    cp "$2" "$venv/installed.txt"
}
