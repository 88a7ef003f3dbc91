#!/usr/bin/env bash
# Builds the wheel from a git URL, installs it in a clean environment, and uses it far from the checkout.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# A repository of the working tree, so that what is not yet committed is checked too.
git init --quiet source
git -C source --work-tree="$checkout" add --all
git -C source -c user.name=finsd -c user.email= -c commit.gpgsign=false commit --quiet --no-verify --message tree

"${PYTHON:-python3}" -m venv clean
clean/bin/pip wheel --quiet --no-deps --wheel-dir dist "git+file://$scratch/source"
clean/bin/pip install --quiet --constraint "$checkout/constraints.txt" dist/finsd-*.whl

mkdir project
cd project
unset PYTHONPATH FINSD_WORKSPACE
echo 'raise SystemExit("the engine.py of the user was imported")' >engine.py
finsd=$scratch/clean/bin/finsd
"$finsd" --version
"$finsd" demo </dev/null | cat
"$finsd" report demo
"$finsd" doctor gpt-oss-20b --json >doctor.json || test -s doctor.json
"$scratch/clean/bin/python" -P -c '
import openpyxl, pathlib, finsd_tui.app as app, engine.problems.tables.hub
assert pathlib.Path(app.__file__).with_name(app.FinsdApp.CSS_PATH).exists()
book = openpyxl.Workbook()
book.active.append(["question", "answer"])
book.active.append(["What is 2 + 2?", 4])
book.save("problems.xlsx")'
"$finsd" data check problems.xlsx
