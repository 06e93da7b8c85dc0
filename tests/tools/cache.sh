# shellcheck shell=sh
# Sourced by the test tools: where the compilers are cached, and which Debian suite has which GHC.
cache=${GHCPROF_CACHE:-/var/cache/ghcprof-tests}

root_of() {
    case $1 in
    9.0) echo "$cache/roots/bookworm" ;;
    9.6) echo "$cache/roots/trixie" ;;
    9.10) echo "$cache/roots/forky" ;;
    /*) echo "$1" ;;
    *) echo "unknown compiler '$1': use 9.0, 9.6, 9.10 or the path of a root" >&2; return 2 ;;
    esac
}
