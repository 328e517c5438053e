"""The report of a study, which knows its own results and which of its jobs have none."""

from collections.abc import Iterable
from pathlib import Path

from viewgap.analysis.grid import arrange
from viewgap.report.findings import Report
from viewgap.report.output import write_folder
from viewgap.results.finding import Missing, find_results
from viewgap.spec.progress import Progress, silent


def write_study(
    folder: Path,
    result_folders: Iterable[Path],
    missing: Iterable[Missing] = (),
    progress: Progress = silent,
) -> Report:
    """Write the page, JSON, tables and figures to `folder`, even if nothing pairs.

    An extrap result is a sector, a fold or another count by the split that it records, so two
    extrap jobs with one holdout but different `Split.rule` need a result each. An interp result
    serves every split that has its holdout. `terminal.report_text` shows what is returned.
    """
    found, unread = find_results(result_folders)
    return write_folder(folder, arrange(found, unread, missing=missing), progress)
