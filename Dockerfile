ARG PYTHON_IMAGE=python:3.14-slim

FROM $PYTHON_IMAGE AS build
WORKDIR /src
# For the codec, which runs interpreted and slower if there is no compiler.
RUN if ! command -v gcc && command -v apt-get; then \
      apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev; \
    fi
COPY requirements.lock ./
RUN python -m venv --without-pip /opt/kubestage \
 && python -m pip --python /opt/kubestage/bin/python install --no-cache-dir --no-deps --only-binary=:all: --requirement requirements.lock
COPY pyproject.toml hatch_build.py README.md ./
COPY lib lib
COPY services services
RUN python -m pip --python /opt/kubestage/bin/python install --no-cache-dir --no-deps .

FROM $PYTHON_IMAGE
# The base has no bytecode, and a read-only container would compile it again at every start.
RUN python -c "import compileall, sysconfig; compileall.compile_dir(sysconfig.get_path('stdlib'), quiet=2, workers=0)"
COPY --from=build /opt/kubestage /opt/kubestage
ENV PATH=/opt/kubestage/bin:$PATH
USER 65532:65532
EXPOSE 6443 7000 8080
ENTRYPOINT ["kubestage"]
