"""In a process of its own, since OpenTelemetry's providers can be set only once."""

import json
import subprocess
import sys

from tests.evaluation.helpers import suite

PROGRAM = """
import json
from opentelemetry import logs, metrics
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from rewyn_policy.evaluation import run_suite

exporter, reader, provider = InMemoryLogRecordExporter(), InMemoryMetricReader(), LoggerProvider()
provider.add_log_record_processor(SimpleLogRecordProcessor(exporter))
logs.set_logger_provider(provider)
metrics.set_meter_provider(MeterProvider([reader]))

answers = {"c0": {"output": "private", "cost": 0.5, "latency_ms": 2000, "id": "msg_1"}}
options = {"target": answers, "evaluators": [lambda _: None]}
run_suite("suite.yaml", record="calls", **options)
run_suite("suite.yaml", replay="calls", **options)

records = [item.log_record for item in exporter.get_finished_logs()]
found = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
print(json.dumps({
    "events": [[record.event_name, dict(record.attributes)] for record in records],
    "sums": {metric.name: [point.sum for point in metric.data.data_points] for metric in found},
}))
"""


def test_scores_reach_opentelemetry_beside_latency_and_cost_and_a_replay_adds_none():
    suite(1, {"contains_all": ["priv", "yes"]})
    seen = json.loads(subprocess.check_output([sys.executable, "-c", PROGRAM]))
    (name, errored), (_, graded) = seen["events"]
    assert name == "gen_ai.evaluation.result"
    assert graded == {
        "gen_ai.evaluation.name": "contains_all",
        "gen_ai.evaluation.score.value": 0.5,
        "gen_ai.evaluation.score.label": "fail",
        "gen_ai.evaluation.explanation": 'the output lacks "yes"',
        "gen_ai.response.id": "msg_1",
        "rewyn_policy.case": "c0",
        "rewyn_policy.trial": 0,
    }
    assert ("error.type" in errored, "gen_ai.evaluation.score.value" in errored) == (True, False)
    assert seen["sums"] == {
        "gen_ai.evaluation.result": [0.5],
        "rewyn_policy.trial.duration": [2],
        "rewyn_policy.trial.cost": [0.5],
    }
