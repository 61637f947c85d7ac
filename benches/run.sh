#!/usr/bin/env bash
# Measures what docs/reference/performance.md reports. It needs about 12 GB of memory.
# `benches/run.sh --help` lists its options.
set -euo pipefail
cd "$(dirname "$0")/.."
source tests/tools.sh

need_redis
BITCOHORT_TEST_S3=$(s3_server)
export BITCOHORT_TEST_S3
newest=$(server_from_conda redis-server=8.8)
valkey=$(server_from_conda valkey-server)
from_pypi duckdb-cli || missing duckdb
from_pypi chdb || missing chdb
export BITCOHORT_TEST_PYTHON=$tools/python/bin/python
# The program itself, and not the Python script that starts it.
PATH=$("$tools/python/bin/python" -c 'import duckdb_cli; print(duckdb_cli.__path__[0])'):$PATH

cargo bench --locked --bench suite -- --server "$newest" --server redis-server --server "$valkey" "$@"
