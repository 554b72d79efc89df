"""What every call to a target, a model or an evaluator shares: deadlines, retries, cost, replay."""
