"""What the OTEL_* variables turn on, and what they cost when they do not."""

import os

import pytest

from workers.telemetry import traces
from workers.telemetry.traces import traced

ENDPOINT = {"OTEL_EXPORTER_OTLP_ENDPOINT": "{url}"}


@pytest.fixture
def setting(monkeypatch, collector):
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)

    def set_all(variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value.format(url=collector.url))

    return set_all


def is_traced():
    journal = object()
    with traced(journal, None, "agent") as report:
        return report is not journal


def test_a_worker_imports_nothing_of_it_unless_asked(project, collector):
    del project.env["OTEL_EXPORTER_OTLP_ENDPOINT"]
    script = """
import sys
import redis  # It imports the SDK's metrics by itself, if they are installed.

before = set(sys.modules)
from workers.__main__ import traced

with traced(print, None, "agent"):
    print([name for name in set(sys.modules) - before if name.startswith("opentelemetry")])
"""
    assert project.python("-P", "-c", script).stdout == "[]\n"


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, False),
        ({"OTEL_SERVICE_NAME": "other"}, False),
        (ENDPOINT, True),
        ({"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "{url}/v1/traces"}, True),
        ({"OTEL_TRACES_EXPORTER": "console"}, True),
        (ENDPOINT | {"OTEL_SDK_DISABLED": "TRUE"}, False),
        (ENDPOINT | {"OTEL_SDK_DISABLED": "false"}, True),
        (ENDPOINT | {"OTEL_TRACES_EXPORTER": "none"}, False),
    ],
)
def test_the_standard_variables_decide(setting, capsys, variables, expected):
    setting(variables)
    assert is_traced() == expected
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("variables", "remedy"),
    [
        ({}, "pip install 'hortus[otel]'"),
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, "opentelemetry-exporter-otlp-proto-grpc"),
        ({"OTEL_TRACES_EXPORTER": "pigeon"}, "Check OTEL_TRACES_EXPORTER"),
    ],
)
def test_a_missing_exporter_is_a_warning_with_its_remedy(setting, monkeypatch, capsys, variables, remedy):
    monkeypatch.setattr(traces, "_installed", dict)
    setting(ENDPOINT | variables)
    assert not is_traced()
    assert remedy in capsys.readouterr().err


def test_a_faulty_setting_is_a_warning(setting, capsys):
    setting(ENDPOINT | {"OTEL_BSP_MAX_QUEUE_SIZE": "-1"})
    assert not is_traced()
    assert "Check the OTEL_* variables" in capsys.readouterr().err
