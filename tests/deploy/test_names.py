"""Whatever deploy/ and the docs name must exist. scripts/check-deploy checks the files' syntax."""

import json
import re
from pathlib import Path

import pytest
import yaml
from prometheus_client.metrics import MetricWrapperBase

from coordinator import Settings
from coordinator.api.grpc.binding import BINDINGS
from coordinator.base import metrics
from coordinator.consumers import metrics as consumer_metrics

ROOT = Path(__file__).parents[2]
RULES = yaml.safe_load((ROOT / "deploy/prometheus/alerts.yml").read_text())["groups"][0]["rules"]
PANELS = json.loads((ROOT / "deploy/grafana/dashboards/shardboard.json").read_text())["panels"]
QUERIES = [rule["expr"] for rule in RULES] + [
    target["expr"] for panel in PANELS for target in panel["targets"]
]

METRICS = [m for m in (vars(metrics) | vars(consumer_metrics)).values() if isinstance(m, MetricWrapperBase)]
SUFFIXES = {"counter": "_total", "gauge": "", "histogram": "_bucket"}
LABELS = {m._name + SUFFIXES[m._type]: {*m._labelnames, "le"} for m in METRICS} | {"up": {"job"}}


def test_every_query_names_real_metrics_labels_and_operations():
    for query in QUERIES:
        names = re.findall(r"\b(?:shardboard_\w+|up)\b", query)
        assert names, query
        assert set(names) <= LABELS.keys(), query
        grouped = re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", query)))
        matched = re.findall(r"(\w+)(?:=|!=|=~|!~)\"", query)
        assert {*grouped, *matched} <= set().union(*map(LABELS.get, names)), query
        for operations in re.findall(r'operation=~"(.*?)"', query):
            assert set(operations.split("|")) <= {binding.name for binding in BINDINGS.values()}, query


def test_no_metric_uses_a_label_that_prometheus_sets():
    assert [m._name for m in METRICS if {"job", "instance"} & set(m._labelnames)] == []


def test_the_operations_page_covers_exactly_the_alerts_there_are():
    page = (ROOT / "docs/operating/operations.md").read_text()
    assert re.findall(r"^\| `(Shardboard\w+)`", page, re.MULTILINE) == [rule["alert"] for rule in RULES]


def test_every_setting_and_metric_is_documented():
    names = "reference/settings.md", "operating/operations.md", "guides/consume.md"
    pages = "".join((ROOT / "docs" / name).read_text() for name in names)
    metric_names = [
        name.removeprefix("shardboard_").removesuffix("_bucket") for name in LABELS.keys() - {"up"}
    ]
    assert [name for name in [*Settings.model_fields, *metric_names] if f"`{name}`" not in pages] == []


@pytest.mark.parametrize(
    "file", ["Dockerfile", "compose.yaml", "kubernetes/deployment.yaml", "kubernetes/consumer.yaml"]
)
def test_every_variable_is_a_setting(file):
    names = re.findall(r"SHARDBOARD_(\w+)", (ROOT / "deploy" / file).read_text())
    assert names
    assert set(map(str.lower, names)) <= {*Settings.model_fields, "api_key"}  # A client reads the last.
