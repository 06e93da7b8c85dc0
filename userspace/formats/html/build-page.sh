#!/bin/sh
# usage: build-page.sh PAGE.html PAGE.css MODULE.js...
# Prints the page as one file, with the hashes that let its Content-Security-Policy allow this script and style alone.
# The modules become one by losing their imports, so each must come after those it imports.
set -eu
page=$1 style=$2
shift 2
script=$(mktemp)
trap 'rm -f "$script"' EXIT
sed -e '/^import .*;$/d' -e 's/^export //' "$@" >"$script"

# The element's text starts with the line break after its tag.
hash_of() {
    { echo; cat "$1"; } | sha256sum | cut -c1-64 | tr a-f A-F | basenc --base16 -d | base64
}

sed -e "s|@SCRIPT_HASH@|$(hash_of "$script")|" -e "s|@STYLE_HASH@|$(hash_of "$style")|" \
    -e "/^@STYLE@\$/{r $style" -e 'd}' -e "/^@SCRIPT@\$/{r $script" -e 'd}' "$page"
