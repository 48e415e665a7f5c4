#!/bin/sh
# venv.sh FOLDER NAME: gives a virtual environment what python/requirements/NAME.txt lists.
set -eu
venv=$1 name=$2
wanted=$(cat python/requirements/*.txt | cksum)
[ "$(cat "$venv/$name.installed" 2>/dev/null)" != "$wanted" ] || exit 0

echo "Installing python/requirements/$name.txt into $venv"
[ -x "$venv/bin/pip" ] || "${PYTHON:-python3}" -m venv "$venv"
"$venv/bin/pip" install --quiet --disable-pip-version-check --no-compile -r "python/requirements/$name.txt"
echo "$wanted" >"$venv/$name.installed"
