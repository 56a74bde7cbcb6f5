from contextlib import closing

import pytest

from tests.workers.telemetry.collector import Collector


@pytest.fixture
def collector(project):
    with closing(Collector()) as collector:
        project.env = {name: value for name, value in project.env.items() if not name.startswith("OTEL_")}
        project.env |= {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "no_proxy": "127.0.0.1"}
        yield collector
