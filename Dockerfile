# Any image with Python 3.11, venv, sh and GNU env will do. The chart also uses this image for its `sh`, and as
# the sidecar that reads a trial's files.
ARG BASE=python:3.11-slim

FROM ${BASE} AS dependencies
COPY requirements/image.txt /tmp/requirements.txt
# Nothing imports Optuna's SQL storage, the Kubernetes client's calls and its asynchronous twin, or NumPy's and SciPy's tests.
# The root file system is read-only, so bytecode is compiled here or never.
RUN python -m venv /opt/trialyard \
    && /opt/trialyard/bin/pip install --no-cache-dir --no-compile --no-deps --only-binary :all: \
        --requirement /tmp/requirements.txt \
    && /opt/trialyard/bin/pip uninstall --yes pip setuptools alembic mako sqlalchemy \
    && rm -r /opt/trialyard/lib/python*/site-packages/kubernetes/aio \
        /opt/trialyard/lib/python*/site-packages/kubernetes/client/api \
    && find /opt/trialyard/lib/python*/site-packages/numpy /opt/trialyard/lib/python*/site-packages/scipy \
        -type d -name tests -prune -exec rm -r {} + \
    && python -m compileall -q -j 0 --invalidation-mode unchecked-hash /opt/trialyard/lib

FROM ${BASE} AS package
RUN python -m venv /opt/build
COPY pyproject.toml README.md /src/
COPY operator /src/operator
COPY sdk/trialyard_sdk /src/sdk/trialyard_sdk
RUN /opt/build/bin/pip install --no-cache-dir --no-compile --no-deps --target /app /src \
    && rm -r /app/bin /app/trialyard/sandbox \
    && python -m compileall -q --invalidation-mode unchecked-hash /app

FROM ${BASE}
COPY --from=dependencies /opt/trialyard /opt/trialyard
COPY --from=package /app /app
ENV PATH=/opt/trialyard/bin:/usr/local/bin:/usr/bin:/bin PYTHONPATH=/app PYTHONUNBUFFERED=1
USER 65532:65532
ENTRYPOINT ["python", "-m", "trialyard", "operator"]
