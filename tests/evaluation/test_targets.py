import asyncio
import json
import os
import shlex
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rewyn_policy.errors import ServiceError
from rewyn_policy.evaluation import Answer, Usage, open_model, run_suite
from rewyn_policy.evaluation.answer import as_answer
from tests.evaluation.helpers import completion, header, message, rows, suite, verdict, write

PRICE = {"input": 5, "output": 25}


def python(code):
    return f"command:{shlex.join([sys.executable, '-S', str(write('app.py', code))])}"


def test_a_function_may_return_tool_calls_and_usage_and_is_priced():
    async def agent(question):
        calls = ["a", {"name": "b"}, {"function": {"name": "c"}}]
        usage = {"prompt_tokens": 1000, "completion_tokens": 100}
        return {"output": "yes", "tool_calls": calls, "usage": usage, "model": "m", "trace": 7}

    report = run_suite(suite(2, prices={"m": PRICE}), "out.jsonl", target=agent)
    assert (report.usage, report.cost) == (Usage(2000, 200), 0.015)
    assert rows()[0]["tool_calls"] == ["a", "b", "c"]
    assert (rows()[0]["metadata"]["trace"], rows()[0]["metadata"]["tool_calls"][1]) == (
        7,
        {"name": "b"},
    )


def test_a_cost_with_no_price_is_unknown():
    report = run_suite(suite(), "out.jsonl", target=lambda _: Answer("yes", usage=Usage(9, 9)))
    assert report.cost is None
    assert "cost" not in rows()[0]


def test_each_trial_has_its_own_fixed_recorded_seed():
    def seeds(**options):
        run_suite(suite(), "out.jsonl", target=lambda _, seed: str(seed), trials=2, **options)
        assert all(row["output"] == str(row["seed"]) for row in rows())
        return [row["seed"] for row in rows()]

    assert seeds() == seeds(concurrency=1)
    assert len({*seeds(), *seeds(seed=7)}) == 12
    assert (header()["seed"], header()["seeded"]) == (7, True)


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("raise KeyError('k')", "KeyError: 'k'"),
        ("raise SystemExit(0)", "SystemExit: 0"),
        ("raise StopIteration", "StopIteration"),
        ("return None", "returned None"),
        ("return {'output': 'yes', 'cost': -1}", "malformed"),
        ("return {'output': 'yes', 'error': 'half done'}", "half done"),
        ("raise OSError(os.environ['APP_TOKEN'])", "OSError: [redacted]"),
    ],
)
def test_a_failure_is_an_errored_trial_and_the_run_goes_on(cli, monkeypatch, body, error):
    monkeypatch.setenv("APP_TOKEN", "hunter2hunter2")
    write("app.py", f"import os\ndef f(q):\n if q == 'q1': {body}\n print('noise')\n return 'yes'")
    ran = cli("eval", suite(), "-t", "app:f", "-o", "out.jsonl", "--format", "json")
    assert (ran.code, ran.json["failing"], ran.json["errors"]) == (0, ["c1"], 1)
    assert error in rows()[1]["error"]
    facts = cli("show", "out.jsonl", "--format", "json").json
    assert facts["metrics"]["exact_match"]["mean"] == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("target", "problem"),
    [
        ("app:answr", 'did you mean "answer"'),
        ("nowhere:f", 'cannot import "nowhere"'),
        ("app:TEXT", "cannot be called"),
        ("app:two", "missing a required argument"),
        ("answer", "is not a target"),
        ("command:./absent", "not there or not executable"),
        ("scripted:absent.yaml", "cannot read"),
    ],
)
def test_a_target_that_cannot_run_is_refused_first(cli, target, problem):
    write("app.py", "TEXT = ''\ndef answer(q): ...\ndef two(q, other): ...")
    ran = cli("eval", suite(), "-t", target, "-o", "out.jsonl")
    assert (ran.code, Path("out.jsonl").exists()) == (2, False)
    assert problem in ran.text


def test_a_hung_target_or_evaluator_is_left_at_its_deadline():
    never = threading.Event()

    async def target(question):
        return await asyncio.sleep(600 if question == "q0" else 0, "yes")

    def stuck(run):
        return never.wait() if run.input == "q1" else True

    try:
        run_suite(suite(), "out.jsonl", target=target, evaluators=[stuck], timeout=0.5)
    finally:
        never.set()
    first, second, third = rows()
    assert "timed out after 0.5s" in first["error"]
    assert "timed out" in second["scores"]["stuck"]["error"]
    assert third["passed"]


def test_odd_outputs_and_a_changed_input_do_no_harm():
    def target(messages):
        messages.append("more")
        return f"{len(messages)} \ud83d \u2028\n\x1b[2J"

    case = {"id": "a", "input": ["hi"], "expect": {"contains": "2"}}
    assert run_suite(suite(cases=[case]), "out.jsonl", target=target, trials=2).passed


def test_a_script_answers_by_case_and_trial():
    script = write("answers.yaml", "c0: yes\nc1: [yes, no]\nc2: {error: down}")
    run_suite(suite(4), "out.jsonl", target=f"scripted:{script}", trials=2)
    assert [row["passed"] for row in rows()] == [True] * 3 + [False] * 5
    assert rows()[4]["error"] == "down"
    assert 'no answer for case "c3"' in rows()[6]["error"]


def test_a_command_reads_the_input_as_data_and_is_told_its_seed():
    code = "import os, sys; print(sys.stdin.read(), os.environ['REWYN_POLICY_SEED'])"
    case = {"id": "a", "input": "$(touch x); é", "expect": "not_empty"}
    run_suite(suite(cases=[case]), "out.jsonl", target=python(code) + " --token hunter2")
    assert rows()[0]["output"] == f"$(touch x); é {rows()[0]['seed']}"
    assert "hunter2" not in Path("out.jsonl").read_text()


@pytest.mark.parametrize(
    ("code", "field", "value"),
    [
        ("""print('{"output": "yes", "cost": 2}')""", "cost", 2),
        ("""print('{"a":  1}')""", "output", '{"a":  1}'),
        ("print('yes'); raise SystemExit('bad')", "error", "the command exited with 1: bad"),
        (
            "while True: print('y' * 99999)",
            "error",
            "the command printed more than the limit of 16 MiB",
        ),
    ],
)
def test_what_a_command_prints(code, field, value):
    run_suite(suite(1), "out.jsonl", target=python(code))
    assert rows()[0][field] == value


def test_a_command_is_killed_at_its_deadline():
    run_suite(suite(1), "out.jsonl", target="command:sh -c 'echo $$ > pid; sleep 600'", timeout=1)
    assert "timed out" in rows()[0]["error"]
    with suppress(ProcessLookupError):
        for _ in range(500):
            os.kill(int(Path("pid").read_text()), 0)
            time.sleep(0.01)
        pytest.fail("the command is still running")


def test_http_with_a_body_of_your_own_and_a_secret_header(service, monkeypatch):
    monkeypatch.setenv("BOT_AUTH", "hunter2hunter2")
    service.respond = lambda body: (
        (200, {"data": [{"text": "yes"}]}) if body["q"] == "Say q0" else (403, "no hunter2hunter2")
    )
    http = {
        "headers": {"Authorization": "Bearer ${BOT_AUTH}"},
        "body": {"q": "Say {{input}}", "n": "{{trial}}"},
        "output": "data.0.text",
    }
    report = run_suite(suite(2, http=http), "out.jsonl", target=f"{service.url}/a?key=hunter3")
    assert list(report.failing) == ["c1"]
    assert service.requests[0][0]["n"] == 0
    assert service.requests[0][1]["authorization"] == "Bearer hunter2hunter2"
    assert "hunter" not in Path("out.jsonl").read_text()


@pytest.mark.parametrize(
    ("first", "error"),
    [
        ((429, "", {"retry-after": "0"}), None),
        ((503, "", {"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}), None),
        ((500, "crash"), "HTTP 500: crash"),
        ((302, "", {"location": "/elsewhere"}), "HTTP 302"),
        ((200, "<html>yes</html>", {"content-type": "text/html"}), "web page"),
    ],
)
def test_http_retries_only_a_busy_service(service, first, error):
    replies = iter([first, (200, {"output": "yes"})])
    service.respond = lambda _: next(replies)
    assert run_suite(suite(1), "out.jsonl", target=service.url).passed == (error is None)
    assert (error or "") in rows()[0].get("error", "")
    assert service.requests[0][0] == {
        "input": "q0",
        "case": "c0",
        "trial": 0,
        "seed": rows()[0]["seed"],
    }


def test_an_openai_server_gets_the_prompts_parameters_and_seed(cli, service):
    service.respond = lambda _: (200, completion("yes", "length"))
    model = {"model": "openai:small", "base_url": service.url, "parameters": {"temperature": 0.5}}
    cases = [{"id": "a", "input": "{{tone}}", "metadata": {"tone": "dry"}, "expect": "not_empty"}]
    prompts = {"system": "Be {{tone}}.", "prompt": "Q: {{input}}"}
    suite(cases=cases, models={"local": model}, prices={"openai:small": PRICE}, **prompts)
    assert cli("eval", "suite.yaml", "-t", "local", "-o", "out.jsonl").code == 0
    ((sent, _),), (row,) = service.requests, rows()
    assert [said["content"] for said in sent["messages"]] == ["Be dry.", "Q: {{tone}}"]
    assert (sent["temperature"], sent["seed"]) == (0.5, row["seed"])
    assert (row["cost"], row["metadata"]["stopped"]) == (0.0075, "length")
    assert set(header()["prompts"]) == {"system", "prompt"}
    assert header()["details"]["endpoint"] == service.url


def test_claude_as_target_and_judge_warns_once_and_is_costed_apart(cli, service, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", service.url)
    service.respond = lambda body: (200, message(verdict(5) if "output_config" in body else "yes"))
    model = "anthropic:claude-opus-5"
    suite(2, {"judge": {"rubric": "Agrees.", "votes": 2}}, prices={model: PRICE})
    ran = cli("eval", "suite.yaml", "-t", model, "--judge", model, "--format", "json")
    assert (ran.code, ran.json["cost"], ran.json["scoring_cost"]) == (0, 0.015, 0.03)
    assert ran.err.count("is the model under test") == 1


def test_a_refused_key_stops_the_run_at_once(cli, service, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", service.url)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789")
    service.respond = lambda _: (401, "sk-0123456789 is wrong")
    ran = cli("eval", suite(50), "-t", "openai:m", "-o", "out.jsonl", "-j", 2)
    assert (ran.code, rows()) == (2, [])
    assert len(service.requests) <= 2
    assert "[redacted] is wrong" in ran.text


def test_a_server_that_never_answered_stops_the_run():
    def refuse(request):
        tries.append(request)
        raise httpx2.ConnectError("refused")

    tries, client = [], httpx2.Client(transport=httpx2.MockTransport(refuse))
    model = open_model("openai:m", base_url="http://127.0.0.1:9", http_client=client)
    with pytest.raises(ServiceError, match="that it is running"):
        run_suite(suite(50), target=model, retries=1, concurrency=1)
    assert len(tries) == 2


def test_a_rate_limit_pauses_every_trial(service):
    arrivals = []

    def respond(body):
        arrivals.append((time.monotonic(), body["case"]))
        if body["case"] == "c1":
            limited.wait(60)
            time.sleep(0.5)
        elif not limited.is_set():
            limited.set()
            return 429, "", {"retry-after": "1"}
        return 200, "yes"

    limited, service.respond = threading.Event(), respond
    assert run_suite(suite(3), target=service.url, concurrency=2).passed
    first = {case: moment for moment, case in reversed(arrivals)}
    assert first["c2"] - first["c0"] >= 1


def test_model_calls_inside_a_function_are_its_cost(service):
    service.respond = lambda _: (200, completion("yes"))
    model = open_model("openai:m", base_url=service.url)
    path = suite(2, prices={"openai:m": PRICE})
    report = run_suite(path, target=lambda q: model.complete(model.complete(q).text).text)
    assert (report.passed, report.cost, report.usage) == (True, 0.03, Usage(4000, 400))
    assert report.run.seeded


_JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 2) | st.floats() | st.text(max_size=2),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["name", "function", "input_tokens"]), inner, max_size=2)
    ),
    max_leaves=4,
)


@given(st.dictionaries(st.sampled_from([*Answer.__struct_fields__, "model"]), _JSON, max_size=3))
def test_any_answer_is_kept_or_refused(fields):
    with suppress(ServiceError):
        answer = as_answer({"output": "a"} | fields)
        assert answer.cost is None or answer.cost >= 0
        json.dumps(answer.output, allow_nan=False)
