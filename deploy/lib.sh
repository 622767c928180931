# Shared by the scripts in deploy/. Source it; it runs nothing by itself.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
VENV=$ROOT/.venv
TOOLS=$ROOT/.tools

say() { printf '%s\n' "$*" >&2; }
die() { say "$*"; exit 1; }
have() { [ -x "$(command -v "$1")" ]; }

# conda_install FOLDER PACKAGE...: bring programs from conda-forge into FOLDER/bin.
conda_install() {
    local folder=$1 client verb=create
    shift
    [ -d "$folder/conda-meta" ] && verb=install
    for client in micromamba mamba conda; do
        if have "$client"; then
            say "Installing $* from conda-forge"
            "$client" "$verb" --yes --quiet --prefix "$folder" \
                --override-channels --channel conda-forge "$@" >&2
            return
        fi
    done
    say "Installing $* from conda-forge needs micromamba, mamba or conda on PATH."
    return 1
}
