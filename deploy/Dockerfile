# From the repository's root: docker build -f deploy/Dockerfile -t shardboard .
FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
COPY . .
RUN uv venv /opt/shardboard \
    && uv pip install --python /opt/shardboard --no-cache --compile-bytecode --constraint requirements.lock '.[kafka]'

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home --home-dir /var/lib/shardboard shardboard \
    && install --directory --owner shardboard /var/cache/shardboard
COPY --from=build /opt/shardboard /opt/shardboard
ENV PATH=/opt/shardboard/bin:$PATH SHARDBOARD_HOST=0.0.0.0
USER 10001
WORKDIR /var/lib/shardboard
EXPOSE 7400 7401
ENTRYPOINT ["shardboard"]
CMD ["serve"]
