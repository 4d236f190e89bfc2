# shellcheck shell=bash
# A MinIO on loopback with made-up keys, for the tests and benchmarks of remotes.

minio_prefix=${XDG_CACHE_HOME:-$HOME/.cache}/corewind/minio
minio_advice="micromamba create -y -p $minio_prefix -c conda-forge minio-server"

# CTest gives the tests a cache of their own, so the default one is searched too.
find_minio() {
    PATH=$PATH:$minio_prefix/bin:$HOME/.cache/corewind/minio/bin command -v minio
}

install_minio() {
    find_minio >/dev/null && return
    if ! command -v micromamba >/dev/null; then
        echo "Neither MinIO nor micromamba is installed. With the latter: $minio_advice" >&2
        return
    fi
    $minio_advice --quiet
    PATH+=:$minio_prefix/bin
}

# Keeps the user's own account and proxy out of it. The endpoint is left to the caller.
use_made_up_keys() {
    unset "${!AWS_@}" {http,https,all,no}_proxy {HTTP,HTTPS,ALL,NO}_PROXY SSL_CERT_FILE
    export AWS_CONFIG_FILE=/nonexistent AWS_SHARED_CREDENTIALS_FILE=/nonexistent
    export AWS_ACCESS_KEY_ID=made-up-id AWS_SECRET_ACCESS_KEY=made/up+secret
}

# start_minio DIRECTORY: exports its keys and endpoint. An object is DIRECTORY/data/BUCKET/KEY/.
start_minio() {
    local minio port deadline=$((SECONDS + 60))
    minio=$(find_minio) || { echo "MinIO is not installed: $minio_advice" >&2 && return 1; }
    port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
    use_made_up_keys
    export AWS_ENDPOINT_URL=http://127.0.0.1:$port
    mkdir -p "$1/data"
    MINIO_ROOT_USER=$AWS_ACCESS_KEY_ID MINIO_ROOT_PASSWORD=$AWS_SECRET_ACCESS_KEY \
        MINIO_UPDATE=off MINIO_BROWSER=off MINIO_CALLHOME_ENABLE=off \
        "$minio" server --address "127.0.0.1:$port" --certs-dir "$1/certs" "$1/data" >"$1/log" 2>&1 &
    minio_pid=$!
    until s3_curl "$AWS_ENDPOINT_URL/" &>/dev/null; do
        if ((SECONDS > deadline)) || ! kill -0 "$minio_pid"; then
            cat "$1/log" >&2
            return 1
        fi
        sleep 0.05
    done
}

stop_minio() {
    [[ -n ${minio_pid:-} ]] || return 0
    kill -KILL "$minio_pid" || true
    wait "$minio_pid" || true
} 2>/dev/null

# s3_curl ARGUMENT...: curl, with its own signing.
s3_curl() {
    curl -q -fsS --aws-sigv4 aws:amz:us-east-1:s3 -u "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" \
        -H "x-amz-content-sha256: UNSIGNED-PAYLOAD" "$@"
}
