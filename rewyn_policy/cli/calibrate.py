"""`rewyn-policy calibrate`."""

from pathlib import Path
from typing import Any

import click

from rewyn_policy.cli.options import PATH
from rewyn_policy.cli.running import given, running, running_options, show


@click.command("calibrate")
@click.argument("labels", type=PATH)
@click.option("--judge", metavar="MODEL", help="Such as anthropic:claude-opus-5.")
@click.option("--criterion", metavar="NAME", help="What to grade.  [default: correctness]")
@click.option("--rubric", metavar="TEXT", help="What to grade, in your own words.")
@click.option("--threshold", type=float, help="The judge's pass mark.  [default: 0.7]")
@click.option("--votes", type=int, metavar="N", help="Calls behind each grade.  [default: 1]")
@click.option("--suite", type=PATH, help="Take the judge, its settings and prices from a suite.")
@click.option("--evaluator", "-e", metavar="MODULE:ATTRIBUTE", help="An LLMJudge set up in Python.")
@click.option(
    "--repeats", type=click.IntRange(1), metavar="N", help="Grades an example.  [default: 3]"
)
@running_options
def command(
    labels: str,
    judge: str | None,
    suite: str | None,
    evaluator: str | None,
    format: str,
    **options: Any,
) -> int:
    """Measure a judge against labelled examples: agreement, leniency and stability.

    LABELS is JSON Lines or CSV with id, input, output and label, and optionally expected and
    context. A label is a grade from 1 to 5, or pass or fail.

    \b
    Example:
      rewyn-policy calibrate labels.csv --judge anthropic:claude-opus-5 -o judge.jsonl
      rewyn-policy check judge.jsonl --policy judge-policy.yaml
    """
    from rewyn_policy.evaluation import LLMJudge, load_suite
    from rewyn_policy.evaluation.calibration import calibrate
    from rewyn_policy.evaluation.importing import import_attribute
    from rewyn_policy.evaluation.scorers import suite_model

    options = given(options)
    grading: dict[str, Any] = {
        k: options.pop(k) for k in ("criterion", "rubric", "threshold", "votes") if k in options
    }
    if {"criterion", "rubric"} <= grading.keys() or (evaluator and (judge or grading)):
        raise click.UsageError("give one of --criterion, --rubric and -e, which is a whole judge")
    model: Any = judge
    if suite:
        loaded = load_suite(suite)
        options["prices"] = loaded.settings.prices
        grading = loaded.settings.judge.model_dump(exclude_none=True) | grading
        if name := judge or grading.get("model"):
            model = suite_model(loaded, name, Path() if judge else loaded.folder)
    if not (model or evaluator):
        raise click.UsageError("there is no judge. Give --judge MODEL, --suite or -e")
    with running() as progress:
        if evaluator:
            grader = import_attribute(evaluator, Path())
        else:
            grader = LLMJudge(**grading | {"model": model})
        calibration = calibrate(labels, grader, progress=progress, **options)
    show(calibration, format)
    return 0 if calibration.figures else 2
