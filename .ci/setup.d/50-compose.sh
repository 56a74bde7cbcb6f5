# Docker Compose, for tests/fleet/test_compose.py. It only reads the file, so no Docker engine is needed.

install_compose() {
    local home="${XDG_CACHE_HOME:-$HOME/.cache}/hortus-ci/compose-5.5.1"
    if docker compose version >/dev/null 2>&1 || docker-compose version >/dev/null 2>&1; then
        return
    fi

    if [ ! -x "$home/bin/docker-compose" ]; then
        if ! command -v micromamba >/dev/null; then
            echo "The tests of compose.yaml need Docker Compose, or micromamba to install it. Put one on PATH." >&2
            return 1
        fi
        micromamba create --yes --quiet --prefix "$home/env" --override-channels --channel conda-forge \
            docker-compose=5.5.1
        # In a folder of its own, so that nothing else of that environment comes onto PATH.
        mkdir -p "$home/bin"
        ln -sf "$(find "$home/env" -type f -name docker-compose -print -quit)" "$home/bin/docker-compose"
    fi
    export PATH="$PATH:$home/bin"
}

install_compose
