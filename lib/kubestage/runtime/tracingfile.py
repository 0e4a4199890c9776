"""`--tracing-config-file`, said as the variables that the OpenTelemetry SDK reads."""

import os
from typing import Literal

from kubestage import configfile
from kubestage.configfile import Section
from kubestage.requiring import require

_MILLION = 1_000_000


class _File(Section):
    api_version: Literal[
        "apiserver.config.k8s.io/v1",
        "apiserver.config.k8s.io/v1beta1",
        "apiserver.config.k8s.io/v1alpha1",
    ]
    kind: Literal["TracingConfiguration"]
    endpoint: str | None = None
    sampling_rate_per_million: int | None = None

    def __post_init__(self) -> None:
        rate = self.sampling_rate_per_million or 0
        require(0 <= rate <= _MILLION, "samplingRatePerMillion must be from 0 to 1000000")
        scheme, separator, _ = (self.endpoint or "").partition("://")
        require(not separator or scheme == "dns", "endpoint must be HOST:PORT")


def follow_tracing_file(path: str) -> None:
    file = configfile.read(path, _File)
    address = (file.endpoint or "localhost:4317").rpartition("/")[2]
    os.environ.update(
        OTEL_TRACES_EXPORTER="otlp",
        OTEL_EXPORTER_OTLP_TRACES_PROTOCOL="grpc",
        OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=f"http://{address}",
        OTEL_TRACES_SAMPLER="parentbased_traceidratio",
        OTEL_TRACES_SAMPLER_ARG=str((file.sampling_rate_per_million or 0) / _MILLION),
    )
