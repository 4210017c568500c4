FROM rust:1.95-slim-bookworm AS build
RUN apt-get update && apt-get install --yes --no-install-recommends g++ libssl-dev make pkg-config zlib1g-dev
WORKDIR /source
COPY . .
RUN cargo build --release --locked && strip target/release/greenflag

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libssl3 zlib1g \
    && rm -rf /var/lib/apt/lists/* \
    && install --directory --owner=10001 --group=10001 /data
COPY --from=build /source/target/release/greenflag /usr/local/bin/
USER 10001:10001
WORKDIR /data
EXPOSE 8470
ENTRYPOINT ["greenflag"]
