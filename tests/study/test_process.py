"""A command's words, its log and its end."""

import fcntl
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from viewgap import ViewgapError
from viewgap.methods.command.process import run_logged
from viewgap.methods.command.template import Template, split_command
from viewgap.spec.progress import silent
from viewgap.spec.settings import MethodSettings

AWKWARD = "a b; $(touch x) `y` 'é\" {output} \\1 *"


def filled(command, **settings):
    template = Template(split_command(command), MethodSettings(**settings))
    template.require_program()
    return template.filled({"data": Path("/", AWKWARD), "output": Path("-o")})


def test_a_file_name_reaches_the_program_as_one_untouched_word(tmp_path):
    echo = "import sys, json; print(json.dumps(sys.argv[1:]))"
    words = filled([sys.executable, "-c", echo, "{data}", "--out={output}/a"])
    run_logged(words, tmp_path / "log", silent)
    given = json.loads((tmp_path / "log").read_text().splitlines()[-1])
    assert given == [f"/{AWKWARD}", f"--out={Path.cwd()}/-o/a"]


def test_settings_fill_placeholders_and_other_braces_stay():
    command = """sh -c 'x "$1" ${HOME}' sh {data} {output} \\\n {seed} {steps} {a.b} {{c}} {} {1}"""
    words = filled(command, steps=7, overrides={"a.b": "x y"})
    assert words[2] == 'x "$1" ${HOME}'
    assert words[6:] == ["0", "7", "x y", "{c}", "{}", "{1}"]


@pytest.mark.parametrize(
    ("command", "settings", "cause"),
    [
        ("", {}, "has no {data}"),
        ("true {data}", {}, "has no {output}"),
        ("true '{data} {output}", {}, "quotes"),
        ("true {data} {output} {target}", {}, "nothing fills {target}"),
        ("true {data} {output} {steps}", {}, "value with --steps"),
        ("true {data} {output}", {"steps": 5}, "--steps would have no effect"),
        ("true {data} {output}", {"seed": 1}, "--seed would have no effect"),
        ("true {data} {output}", {"overrides": {"lr": 1}}, "--set lr=VALUE would have no"),
        ("true {data} {output}", {"overrides": {"data": "x"}}, "cannot fill {data}"),
        ("true {data} && true {output}", {}, "'&&' would have no effect"),
        ("true {data} {output} 2>&1", {}, "without a shell"),
        ("true {data} {output} >log.txt", {}, "without a shell"),
        ("env /bin/bash -e -lc 'true {data} {output}'", {}, "inside a shell's script"),
        ("bash -o pipefail -c 'true {data} {output}'", {}, "inside a shell's script"),
        ("absent-trainer {data} {output}", {}, "no program 'absent-trainer'"),
        ("GPU=1 true {data} {output}", {}, "Begin with `env`"),
    ],
)
def test_a_slip_is_named_before_anything_runs(command, settings, cause):
    with pytest.raises(ViewgapError) as error:
        filled(command, **settings)
    assert cause in str(error.value)


def test_a_scripts_own_c_flag_is_no_shell_script():
    assert filled("bash train.sh -c {data} {output}")[3] == f"/{AWKWARD}"


def test_a_failure_shows_the_logs_tail_as_a_terminal_would(tmp_path):
    script = r"seq 3000; printf '1%%\r99%%\n\033[31mout of \377memory\033[0m\r\n' >&2; exit 3"
    with pytest.raises(ViewgapError, match="exit code 3") as error:
        run_logged(["sh", "-c", script], tmp_path / "log", silent)
    assert error.value.__notes__[-4:] == ["2999", "3000", "99%", "out of \ufffdmemory"]
    assert b"\n1\n2\n" in (tmp_path / "log").read_bytes()
    with pytest.raises(ViewgapError, match="signal 9"):
        run_logged(["sh", "-c", "kill -9 $$"], tmp_path / "log", silent)


# The program's own child holds a lock, which the system lets go only when that child has ended.
HOLDER = """
import fcntl, os, time
if os.fork() == 0:
    held = open("held", "w")
    fcntl.flock(held, fcntl.LOCK_EX)
    open("ready", "w")
time.sleep(60)
"""
DRIVER = """
import pathlib, signal, sys
from viewgap.methods.command.process import run_logged
signal.signal(signal.SIGINT, signal.default_int_handler)
run_logged([sys.executable, "-c", sys.argv[1]], pathlib.Path("log"), print)
"""


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_free(path):
    with path.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_the_program_and_its_children_end_when_viewgap_does(tmp_path, how):
    driver = [sys.executable, "-c", DRIVER, HOLDER]
    with subprocess.Popen(driver, cwd=tmp_path, start_new_session=True) as process:
        eventually((tmp_path / "ready").exists)
        assert not is_free(tmp_path / "held")
        os.killpg(process.pid, how)
    eventually(lambda: is_free(tmp_path / "held"))
