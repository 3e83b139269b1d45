FROM python:3.12-slim AS build
RUN apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev
WORKDIR /source
COPY pyproject.toml hatch_build.py constraints.txt README.md ./
COPY service service
COPY migrations migrations
RUN python -m venv /opt/moorage
RUN /opt/moorage/bin/pip install --no-cache-dir -c constraints.txt '.[kubernetes,nomad]'
# An install goes on without the kernel if compiling fails, but an image should have it.
RUN /opt/moorage/bin/python -c "import moorage.core._kernel"
RUN /opt/moorage/bin/python -c "import moorage.adapters.kubernetes.cluster, moorage.adapters.nomad.cluster"

FROM python:3.12-slim
COPY --from=build /opt/moorage /opt/moorage
RUN useradd --system --uid 10001 moorage
USER 10001
ENV PATH=/opt/moorage/bin:$PATH MOORAGE_HTTP=0.0.0.0:8480 MOORAGE_ADAPTER_HTTP=0.0.0.0:8480
EXPOSE 8480
HEALTHCHECK --interval=5s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:8480/readyz')"]
ENTRYPOINT ["moorage"]
CMD ["serve"]
