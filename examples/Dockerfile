# Build from the repository's root: docker build -f examples/Dockerfile -t trialyard-examples:0.2.0 .
ARG BASE=python:3.11-slim

FROM ${BASE}
COPY requirements/examples.txt /tmp/requirements.txt
RUN python -m venv /opt/examples \
    && /opt/examples/bin/pip install --no-cache-dir --no-compile --no-deps --only-binary :all: \
        --requirement /tmp/requirements.txt \
    && /opt/examples/bin/pip uninstall --yes pip setuptools \
    && find /opt/examples/lib -type d -name tests -prune -exec rm -r {} + \
    && python -m compileall -q -j 0 --invalidation-mode unchecked-hash /opt/examples/lib
COPY sdk/trialyard_sdk /app/trialyard_sdk
COPY examples /app/examples
ENV PATH=/opt/examples/bin:/usr/local/bin:/usr/bin:/bin PYTHONPATH=/app
WORKDIR /app
USER 65532:65532
