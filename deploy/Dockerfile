# From the project's folder: docker build --file deploy/Dockerfile --tag IMAGE .
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY policies policies
COPY rewyn_policy rewyn_policy
RUN python -m venv /opt/gate && /opt/gate/bin/pip install --no-cache-dir ".[serve,keyless]"

FROM python:3.11-slim
COPY --from=build /opt/gate /opt/gate
# Sigstore copies its trusted root under HOME, so that must be writable.
ENV PATH=/opt/gate/bin:$PATH HOME=/tmp
USER 65532:65532
EXPOSE 8443
ENTRYPOINT ["rewyn-policy"]
