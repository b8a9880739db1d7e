"""The parts of the regression check, which `evaluation.checks` puts together."""
