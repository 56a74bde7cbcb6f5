# A browser for tests/hortus/inspector. Playwright drives the one on PATH, and downloads none of its own.

install_chromium() {
    local as_root=()
    [ "$(id -u)" -eq 0 ] || as_root=(sudo)
    if ! command -v apt-get >/dev/null; then
        echo "The inspector's tests need Chromium. Install it, and put chromium on PATH." >&2
        return 1
    fi
    "${as_root[@]}" apt-get update --quiet=2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install --yes --quiet=2 --no-install-recommends \
        chromium fonts-dejavu-core
}

command -v chromium >/dev/null || command -v chromium-browser >/dev/null || install_chromium
scripts/setup-and-run python -m pip install --quiet playwright
