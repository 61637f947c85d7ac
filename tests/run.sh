#!/usr/bin/env bash
# Runs every test, after installing what they need. Arguments go to `cargo test`.
# BITCOHORT_TEST_SERVER names another server program than redis-server.
set -euo pipefail
cd "$(dirname "$0")/.."
source tests/tools.sh

[ -n "${BITCOHORT_TEST_SERVER:-}" ] || need_redis
has openssl || from_debian openssl || from_brew openssl || from_conda conda openssl || missing openssl
has chromedriver || from_debian chromium chromium-driver || from_brew --cask google-chrome chromedriver ||
    missing "Chromium with chromedriver"
has firefox || from_debian firefox-esr || from_brew --cask firefox || from_conda conda firefox || missing Firefox
has geckodriver || from_conda conda geckodriver || from_brew geckodriver || missing geckodriver
server_from_conda kvrocks >/dev/null
BITCOHORT_TEST_NEWEST_REDIS=$(server_from_conda redis-server=8.8)
export BITCOHORT_TEST_NEWEST_REDIS
need_bitmapist
need_roaring
need_duckdb
BITCOHORT_TEST_S3=$(s3_server)
export BITCOHORT_TEST_S3
export BITCOHORT_TEST_PYTHON=$tools/python/bin/python

cargo test --locked --no-fail-fast "$@"
