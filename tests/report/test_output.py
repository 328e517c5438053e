import csv
import json
import os
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt
from typer.testing import CliRunner

import viewgap
from tests.analysis.experiments import folds
from tests.analysis.made_up import changed, pair, split
from tests.report.stored import ODD, save
from viewgap.analysis.grid import arrange
from viewgap.cli.app import app
from viewgap.report.findings import ANALYSES, Report, analyse, sections
from viewgap.report.writers import latex_text


def test_the_folder_holds_what_the_json_lists(study):
    report, folder = study
    there = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}
    assert there == set(report.files)
    assert Report.load(folder / "report.json") == report
    absent = {
        "causes",
        "harmonics",
        "support",
        "folds",
        "sweep",
        "ablation",
        "selection",
        "proxies",
        "missing",
    }
    assert {key for key in ANALYSES if not getattr(report, key)} == absent
    assert {(folder / name).read_bytes()[:4] for name in there if "figures" in name} == {b"%PDF"}
    assert {
        "figures/map-yard.pdf",
        "figures/angle-yard-copy.pdf",
        "figures/angle-3dgs.pdf",
    } <= there
    assert [each.folder.split("/")[-2] for each in report.left_out] == ["alone"]


def test_a_doubtful_result_is_marked_in_every_table(study):
    report, folder = study
    rows = [
        row
        for path in folder.glob("tables/*.csv")
        for row in csv.reader(path.read_text().splitlines())
    ]
    assert {cell for row in rows for cell in row if ODD in cell} == {f"'{ODD} [unverified]"}
    assert report.finding.endswith("[unverified]")


def test_csv_has_numbers_in_full(study):
    report, folder = study
    rows = list(csv.DictReader((folder / "tables/gaps.csv").read_text().splitlines()))
    assert [float(row["PSNR (dB) gap"]) for row in rows] == [gap.gap.psnr for gap in report.gaps]
    assert {row["LPIPS gap"] for row in rows} == {""}


def test_names_stay_text_in_markdown(study):
    tokens = MarkdownIt("gfm-like", {"linkify": False}).parse(
        (study[1] / "tables/gaps.md").read_text()
    )
    parts = [part for token in tokens if token.type == "inline" for part in token.children]
    assert {part.type for part in parts} == {"text"}
    assert f"{ODD} [unverified]" in [part.content for part in parts]


def test_latex_escapes():
    assert latex_text("3dgs+sh_anneal 5% [a]--") == r"3dgs+sh\_anneal 5\% {[}a{]}-{}-"


def test_the_latex_compiles(study, tmp_path):
    if not shutil.which("pdflatex"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs pdflatex")
    report, folder = study
    body = [rf"\input{{{folder / name}}}\par" for name in report.files if name.endswith(".tex")]
    body += [rf"\includegraphics{{{folder / n}}}\par" for n in report.files if n.endswith(".pdf")]
    head = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text("\n".join([head, *body, r"\end{document}"]))
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True)
    assert done.returncode == 0, done.stdout.decode(errors="replace")[-2000:]


def test_a_second_report_leaves_nothing_outdated_and_spares_other_files(tmp_path):
    save(tmp_path, [*pair(folder="a"), *pair(29, seed=1, folder="b")], pictures=False)
    assert "tables/seeds-psnr.tex" in viewgap.make_report(tmp_path, output=tmp_path).files
    (tmp_path / "tables/mine.tex").write_text("mine")
    viewgap.make_report(tmp_path / "a", output=tmp_path)
    assert not (tmp_path / "tables/seeds-psnr.tex").exists()
    assert (tmp_path / "tables/mine.tex").read_text() == "mine"


def test_a_users_file_is_never_replaced(tmp_path):
    save(tmp_path, pair(), pictures=False)
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(viewgap.ViewgapError, match=r"report\.html is not from a viewgap report"):
        viewgap.make_report(tmp_path, output=tmp_path)
    assert (tmp_path / "report.html").read_text() == "mine"


def test_the_command(tmp_path):
    save(tmp_path / "in", [pair()[0], pair(steps=5)[1]], pictures=False)
    words = ["report", str(tmp_path / "in"), "-o", str(tmp_path / "out"), "--json"]
    refused = CliRunner().invoke(app, words)
    assert refused.exit_code == 2
    assert "differ in steps" in refused.stderr
    assert not (tmp_path / "out").exists()
    done = CliRunner().invoke(app, [*words, "--mix", "steps"])
    assert json.loads(done.stdout)["gaps"][0]["gap"]["psnr"] == 5
    assert "On request, these may differ: steps" in (tmp_path / "out/tables/gaps.md").read_text()


def test_a_row_over_scenes_says_how_many_it_covers():
    has = {"a": "xyz", "b": "xy"}
    grid = arrange([arm for m in has for s in has[m] for arm in pair(method=m, of=split(s))])
    report = analyse(grid)
    assert [row.scenes for row in report.same_image if not row.scene] == [(*"xyz",), (*"xy",)]
    (table,) = sections(report, grid)["same_image"].tables
    assert [table.rows[i][:2] for i in table.totals] == [["3 scenes", "a"], ["2 scenes", "b"]]
    assert "do not all cover the same" in table.notes[-1]


def test_folds_with_an_infinite_psnr_have_no_map():
    first, *rest = folds([30] * 17, [20] * 17)
    views = [first.result.views[0].model_copy(update={"psnr": None}), *first.result.views[1:]]
    grid = arrange([changed(first, views=views), *rest])
    report = analyse(grid)
    assert report.folds[0].gap.psnr is None
    assert not sections(report, grid)["folds"].plots
