import numpy as np
import pytest
from scipy import stats

from viewgap.analysis import statistics


@pytest.mark.parametrize("count", [3, 4, 9, 40])
def test_against_scipy(count):
    random = np.random.default_rng(count)
    x, y = random.normal(0.5, 1, (2, count)).round(1).tolist()  # Rounded, for ties and zeros.
    paired = stats.ttest_1samp(x, 0)
    signs = stats.binomtest(sum(v > 0 for v in x), np.count_nonzero(x), alternative="greater")
    found = statistics.correlation(x, y)
    assert statistics.interval(x) == pytest.approx(tuple(paired.confidence_interval()))
    assert statistics.t_test(x) == pytest.approx(paired.pvalue)
    assert statistics.sign_test(x) == pytest.approx(signs.pvalue)
    assert statistics.spread(x).sd == pytest.approx(np.std(x, ddof=1))
    assert found.pearson == pytest.approx(stats.pearsonr(x, y).statistic)
    assert found.spearman == pytest.approx(stats.spearmanr(x, y).statistic)
    assert statistics.correlation_test(found) == pytest.approx(stats.pearsonr(x, y).pvalue)


@pytest.mark.parametrize("values", [[1.0], [1.0, 2.0], [0.3, 0.1 + 0.2, 0.3]])
def test_too_few_or_equal_values_support_nothing(values):
    assert statistics.interval(values) is None
    assert statistics.t_test(values) is None
    assert statistics.correlation(values, range(len(values))).pearson is None


def test_a_mean_never_skips_a_missing_value():
    assert statistics.mean([1, None]) is None
