"""What a policy file may say. Descriptions here become an editor's help, through JSON Schema."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from math import isfinite
from typing import Annotated, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    WithJsonSchema,
    model_validator,
)

from rewyn_policy.documents import Digest, Duration, Filled, MisplacedError, Moment, Text
from rewyn_policy.times import parse_duration

EXACT_KINDS = ("require", "each", "rego")
STATISTICAL_KINDS = ("at_least", "at_most", "max_drop", "max_rise")
EVIDENCE_ID = "evidence"
MAX_AGE_WHEN_SIGNING = timedelta(days=30)


@dataclass(frozen=True)
class Margin:
    amount: float
    relative: bool = False
    """Whether `amount` is a share of the baseline's mean."""

    def __str__(self) -> str:
        return f"{self.amount * 100:g}%" if self.relative else f"{self.amount:g}"


def _margin(value: object) -> Margin:
    text = str(value).strip()
    try:
        amount = float(text.removesuffix("%"))
    except ValueError:
        amount = -1
    if amount < 0 or not isfinite(amount):
        raise ValueError("a margin is zero or more, written as 0.05, or as 10% of the baseline")
    return Margin(amount / 100, True) if text.endswith("%") else Margin(amount)


def _age(value: object) -> timedelta:
    return timedelta.max if str(value).lower() == "never" else parse_duration(str(value))


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _name(text: str) -> str:
    if "/" in text or not text.isprintable():
        raise ValueError('should be one line, without a "/"')
    return text


Name = Annotated[Text, Field(max_length=200), AfterValidator(_name)]
Number = Annotated[float, Field(ge=-1e100, le=1e100), BeforeValidator(_not_boolean)]
Share = Annotated[float, Field(ge=0, lt=1), BeforeValidator(_not_boolean)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_not_boolean)]
MarginField = Annotated[
    Margin, PlainValidator(_margin), WithJsonSchema({"type": ["number", "string"]})
]
Age = Annotated[timedelta, PlainValidator(_age), WithJsonSchema({"type": "string"})]
M = TypeVar("M", bound=Filled)
Scope = Literal["suite", "population"]


class MetricTerms(Filled):
    source: Text | None = Field(None, alias="from", description="The metric's name in the results.")
    pass_at_least: Number | None = Field(None, description="A score passes from this value up.")
    pass_at_most: Number | None = Field(None, description="A score passes up to this value.")
    min_cases: Count | None = Field(
        None, description="Lets only some cases have the metric, if at least this many do."
    )
    range: tuple[Number, Number] | None = Field(None, description="The lowest and highest score.")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.range and self.range[0] >= self.range[1]:
            raise MisplacedError("range", "a range is [lowest, highest]")
        return self


class Terms(Filled):
    """What one suite's results must be before any rule counts."""

    min_cases: Count = 1
    max_error_rate: Share = Field(0, description="The share of trials that may error.")
    max_age: Age | None = Field(None, description="Of the run, such as 7d, or `never`.")
    dataset: Digest | None = Field(None, description="The digest that the dataset must have.")
    deterministic: bool = Field(False, description="Every trial of a case gives the same score.")
    scope: Scope = Field("suite", description="Judge these very cases, or tasks like them.")
    cluster: Text | None = Field(
        None, description="A tag prefix, such as `doc:`. Cases that share such a tag are related."
    )
    baseline: Literal["any", "attested"] = Field(
        "any", description="`attested`: the baseline is the results of an earlier signed release."
    )
    metrics: dict[str, MetricTerms] = {}


class Evidence(Terms):
    suites: dict[str, Terms] = Field({}, description="Terms for one suite. It must be given.")

    def terms_for(self, suite: str) -> Terms:
        if suite not in self.suites:
            return self
        own = self.suites[suite]
        metrics = {
            name: _overlaid(self.metrics.get(name, terms), terms)
            for name, terms in own.metrics.items()
        }
        return _overlaid(self, own).model_copy(update={"metrics": self.metrics | metrics})


def _overlaid(general: M, particular: Filled) -> M:
    written = {name: getattr(particular, name) for name in particular.model_fields_set}
    return general.model_copy(update=written)


class Rule(Filled):
    id: Name
    require: Text | None = Field(None, description="CEL over the facts. It must be true.")
    each: Text | None = Field(None, description="CEL over `case`. It must be true of every case.")
    rego: Text | None = Field(None, description="A Rego file with `deny` and `warn` rules.")
    metric: Text | None = Field(None, description="A metric, or pass_rate, cost or latency_ms.")
    at_least: Number | None = Field(None, description="The mean must be shown to reach this.")
    at_most: Number | None = Field(None, description="The mean must be shown not to exceed this.")
    max_drop: MarginField | None = Field(None, description="From the baseline: 0.05, or 10%.")
    max_rise: MarginField | None = Field(None, description="From the baseline: 0.05, or 10%.")
    scope: Scope | None = Field(None, description="Overrides the evidence's scope.")
    inconclusive: Literal["block", "warn"] = Field(
        "block", description="`warn` lets thin evidence through a merge gate. It is never signed."
    )
    suite: Text | None = Field(None, description="Only this suite. By default, every suite.")
    tag: Text | None = Field(None, description="Only the cases with this tag.")
    where: Text | None = Field(None, description="Only the cases of which this CEL is true.")
    severity: Literal["block", "warn"] = "block"
    enforce_from: Moment | None = Field(None, description="Until this date, a failure warns.")
    waivable: Duration | None = Field(None, description="The longest that a waiver may last.")
    why: Text | None = None
    fix: Text | None = None

    @cached_property
    def kind(self) -> str:
        return self._kinds()[0]

    @property
    def statistical(self) -> bool:
        return self.kind in STATISTICAL_KINDS

    def _kinds(self) -> list[str]:
        return [k for k in (*EXACT_KINDS, *STATISTICAL_KINDS) if getattr(self, k) is not None]

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        kinds = self._kinds()
        if not kinds:
            hint = f"add one of {', '.join(EXACT_KINDS + STATISTICAL_KINDS)}"
            raise MisplacedError("id", f'rule "{self.id}" checks nothing', hint)
        if len(kinds) > 1:
            problem = f'rule "{self.id}" has both "{kinds[0]}" and "{kinds[1]}"'
            raise MisplacedError(kinds[1], problem, "write two rules")
        if self.statistical and self.metric is None:
            hint = "add `metric:` with a metric, or pass_rate, cost or latency_ms"
            raise MisplacedError(self.kind, f'rule "{self.id}" names no metric', hint)
        unused = set() if self.statistical else {"metric", "scope", "inconclusive"}
        for key in sorted(unused & self.model_fields_set):
            raise MisplacedError(key, f'"{key}" means nothing to a "{self.kind}" rule', "remove it")
        if self.id == EVIDENCE_ID:
            raise MisplacedError("id", f'the id "{EVIDENCE_ID}" is reserved', "choose another")
        return self


class Parent(Filled):
    path: Text = Field(description="A policy file, relative to this one, or builtin:NAME.")
    digest: Digest | None = Field(None, description="Refuse the parent if its digest differs.")
    metrics: dict[str, Text] = Field(
        {}, description="Your metric's name, for each that the parent lists under `expects`."
    )


def _parents(value: object) -> object:
    entries = value if isinstance(value, list) else [value]
    return [{"path": entry} if isinstance(entry, str) else entry for entry in entries]


class PolicyFile(Filled):
    format: Literal["rewyn-policy/v1"] = Field(alias="schema")
    name: Name
    version: Text = Field(description="For people. The digest is the policy's identity.")
    description: Text | None = None
    extends: Annotated[
        list[Parent],
        BeforeValidator(_parents, json_schema_input_type=list[str | Parent] | str),
    ] = Field([], description="Every layer must pass. Nothing overrides.")
    expects: dict[str, Text] = Field(
        {}, description="Metrics that a child may map its own onto, each with what it measures."
    )
    valid_for: Duration = Field(timedelta(days=30), description="The life of an attestation.")
    evidence: Evidence = Field(default_factory=Evidence.model_construct)
    rules: list[Rule] = []
