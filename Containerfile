# Two images: filterd, which is the default, and the Postfix of compose.yaml. See docs/containers.md.

FROM debian:trixie-slim AS postfix
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends postfix \
    && rm -rf /var/lib/apt/lists/*
COPY config/container/start-postfix /usr/local/bin/start-postfix
EXPOSE 25
HEALTHCHECK CMD ["postfix", "status"]
CMD ["start-postfix"]

FROM debian:trixie-slim AS python
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl python3 \
    && rm -rf /var/lib/apt/lists/*

FROM python AS build
RUN apt-get update && apt-get install -y --no-install-recommends python3-venv
COPY pyproject.toml README.md /source/
COPY filterd /source/filterd
RUN python3 -m venv /opt/filterd && /opt/filterd/bin/pip install --no-cache-dir "/source[postgres]"

FROM python AS filterd
COPY --from=build /opt/filterd /opt/filterd
COPY config/container/filterd.yaml /etc/filterd/filterd.yaml
RUN useradd --uid 11380 --user-group --home-dir /var/lib/filterd --shell /usr/sbin/nologin filterd \
    && install -d -m 700 -o filterd -g filterd /var/lib/filterd \
    && ln -s /opt/filterd/bin/filterd /usr/local/bin/filterd
USER 11380:11380
VOLUME /var/lib/filterd
EXPOSE 11380 11381 11333
HEALTHCHECK --start-period=2m CMD ["curl", "--fail", "--silent", "--noproxy", "*", "http://127.0.0.1:11380/healthz"]
CMD ["filterd", "serve"]
