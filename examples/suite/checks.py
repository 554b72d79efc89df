"""An evaluator of your own, for `-e checks:brief` or a suite's `evaluator: checks:brief`."""

from rewyn_policy.evaluation import evaluator


@evaluator
def brief(run):
    words = len(run.output.split())
    return words <= 20, f"{words} words"
