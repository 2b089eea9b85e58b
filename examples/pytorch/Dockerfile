# Build from the repository's root: docker build -f examples/pytorch/Dockerfile -t trialyard-examples-torch:0.2.0 .
FROM python:3.11-slim
COPY requirements/torch.txt /tmp/requirements.txt
RUN pip install --no-cache-dir --requirement /tmp/requirements.txt
COPY sdk/trialyard_sdk /app/trialyard_sdk
COPY examples /app/examples
# torch looks up the user's name, and Hugging Face a home for its downloads. This user has neither.
ENV PYTHONPATH=/app USER=trial HF_HOME=/tmp/huggingface
WORKDIR /app
USER 65532:65532
