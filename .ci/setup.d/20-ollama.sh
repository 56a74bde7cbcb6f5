# A real Ollama with a small model, for tests/workers/model/providers/test_live.py. It stops when the shell that sourced this ends.

start_ollama() {
    local home="${XDG_CACHE_HOME:-$HOME/.cache}/hortus-ci/ollama-0.24.0" model=smol port
    local ollama="$home/env/bin/ollama"
    mkdir -p "$home"

    if [ ! -x "$ollama" ]; then
        if ! command -v micromamba >/dev/null; then
            echo "The live tests need micromamba, to install Ollama. Put it on PATH." >&2
            return 1
        fi
        micromamba create --yes --quiet --prefix "$home/env" --override-channels --channel conda-forge \
            'ollama=0.24.0=cpu*'
    fi

    port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
    # Under names of their own, so that no other test finds a model by accident.
    export TEST_OLLAMA_HOST="127.0.0.1:$port" TEST_OLLAMA_MODEL=$model
    # It writes a key pair to its HOME.
    local run=(env HOME="$home" OLLAMA_HOST="$TEST_OLLAMA_HOST" OLLAMA_NO_CLOUD=1 "$ollama")
    "${run[@]}" serve >"$home/server.log" 2>&1 &
    # shellcheck disable=SC2064 # The pid is wanted as it is now.
    trap "kill $! 2>/dev/null || true" EXIT

    local tries=60
    until "${run[@]}" list >/dev/null 2>&1; do
        if ((--tries == 0)); then
            cat "$home/server.log" >&2
            return 1
        fi
        sleep 0.5
    done

    if ! "${run[@]}" show $model >/dev/null 2>&1; then
        scripts/setup-and-run python -m pip install --quiet huggingface_hub
        scripts/setup-and-run hf download --quiet HuggingFaceTB/SmolLM2-135M-Instruct --local-dir "$home/weights" \
            config.json model.safetensors tokenizer.json tokenizer_config.json special_tokens_map.json
        cat >"$home/Modelfile" <<'MODELFILE'
FROM ./weights
TEMPLATE """{{range .Messages}}<|im_start|>{{.Role}}
{{.Content}}<|im_end|>
{{end}}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
# Its threads spin while they wait for each other, which stalls it on a busy machine.
PARAMETER num_thread 1
MODELFILE
        "${run[@]}" create $model --file "$home/Modelfile" >"$home/create.log" 2>&1 || {
            cat "$home/create.log" >&2
            return 1
        }
        rm -r "$home/weights"
    fi
}

start_ollama
