"""The gap in words."""

from viewgap.analysis.gap import Gap
from viewgap.protocol.holdout import Rule
from viewgap.report.formats import COLUMNS


def finding(gap: Gap, rule: Rule) -> str:
    """One sentence, about the first metric that has a gap."""
    extrap = "the listed views" if rule.name == "holdout" else "a held-out sector"
    interp = "evenly held-out views"
    for column in COLUMNS:
        value = column.value(gap.gap)
        if value is None:
            continue
        if round(value, column.digits) == 0:
            within = column.amount(10**-column.digits)
            return f"{column.label} is the same on {extrap} as on {interp}, to within {within}."
        change = f"{column.amount(abs(value))} {'worse' if value > 0 else 'better'}"
        return f"{column.label} is {change} on {extrap} than on {interp}."
    return "There is no gap to report: no metric has a value in both arms."
