# One image for every role, the inspector and the command line. It holds no server: set HORTUS_REDIS_URL.
FROM python:3.13-slim

# Extras of pyproject.toml. A worker that serves trained policies needs `train` too.
ARG EXTRAS=litellm,mcp
RUN --mount=type=bind,target=/source pip install --no-cache-dir "/source[${EXTRAS}]"

RUN useradd --create-home --uid 1000 hortus && install -d -o hortus -g hortus /data
USER hortus
WORKDIR /home/hortus
ENV HORTUS_DATA_DIR=/data

ENTRYPOINT ["hortus"]
CMD ["--help"]
