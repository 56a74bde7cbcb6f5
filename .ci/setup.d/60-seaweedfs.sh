# SeaweedFS and the extra s3, for tests/fleet/test_s3.py and test_compose.py. The tests start it themselves.

install_seaweedfs() {
    local home="${XDG_CACHE_HOME:-$HOME/.cache}/hortus-ci/seaweedfs-4.18"
    scripts/setup-and-run python -m pip install --quiet --editable '.[s3]'

    if [ ! -x "$home/bin/weed" ]; then
        if ! command -v micromamba >/dev/null; then
            echo "The tests of S3 need micromamba, to install SeaweedFS. Put it on PATH." >&2
            return 1
        fi
        micromamba create --yes --quiet --prefix "$home/env" --override-channels --channel conda-forge \
            seaweedfs=4.18
        # In a folder of its own, so that nothing else of that environment comes onto PATH.
        mkdir -p "$home/bin"
        ln -sf "$home/env/bin/weed" "$home/bin/weed"
    fi
    export PATH="$home/bin:$PATH"
}

install_seaweedfs
