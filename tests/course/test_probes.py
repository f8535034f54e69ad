"""How the probes' findings are shown."""

import re

from ppo_lite.course.probes import PROBES, ProbeReport

RIGHT = {p.name: {obs: sum(span) / 2 for obs, span in p.expected.items()} for p in PROBES}


def test_a_notebook_shows_the_table_and_folds_the_suspect():
    assert "<details>" not in ProbeReport(RIGHT)._repr_html_()
    table, folded = ProbeReport(RIGHT | {"time limit": {1: 1.83}})._repr_html_().split("<details>")
    assert "FAIL time limit" in table and "Suspect" not in table
    assert "Suspect" in folded and "narrow" in folded


def test_only_a_failed_row_is_bold_and_has_an_arrow():
    report = ProbeReport(RIGHT | {"time limit": {1: 1.0}})
    (bold,) = re.findall("<b .*?>(.*)</b>", report._repr_html_())
    assert bold.startswith("&gt;&gt; FAIL time limit") and repr(report).count(">>") == 1


def test_the_advice_speaks_in_the_units_of_the_table():
    text = repr(ProbeReport(RIGHT | {"one reward": {1: 0.5}}))
    assert "value / reward_scale: 0.50 (wanted 0.85 to 1.15)" in text
    assert "value / reward_scale should be 1." in text
