# An image with bsan's toolchain, for CI and for machines with no network:
#
#     docker build -t bsan -f Containerfile .
#     docker run --rm -v "$PWD:/project" bsan test

FROM docker.io/library/rust:1.95-bookworm AS pack
COPY . /bsan
RUN mkdir /opt/bsan && tar --extract --strip-components=1 --directory /opt/bsan --file "$(/bsan/xb dist --toolchain)"

FROM docker.io/library/debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates g++ make pkg-config \
    && rm -rf /var/lib/apt/lists/*
COPY --from=pack /opt/bsan /opt/bsan
ENV PATH=/opt/bsan/bin:$PATH
WORKDIR /project
ENTRYPOINT ["cargo-bsan"]
