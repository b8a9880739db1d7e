"""The regression check as a team's own pytest test. Record the baseline once, and commit it:

siam-plugins check --settings tracker.toml --record baseline.json
"""

from siam_plugins.evaluation import Setup, assert_checks_pass


def test_the_tracker_has_not_changed():
    assert_checks_pass(Setup.from_file("tracker.toml"), against="baseline.json")
