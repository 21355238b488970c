# Untested: no Docker engine has built this. See docs/production.md.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETARCH
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    make build/static/linux_$TARGETARCH && mkdir build/state

FROM gcr.io/distroless/static-debian12:nonroot
ARG TARGETARCH
COPY --from=build /src/build/static/linux_$TARGETARCH/ /usr/local/bin/
# A new volume takes this folder's owner.
COPY --from=build --chown=65532:65532 /src/build/state /var/lib/runguard
COPY LICENSE NOTICE /usr/share/doc/runguard/
COPY deploy/collector/production.yaml /etc/runguard/config.yaml
USER 65532:65532
EXPOSE 4317 4318 4390 4392 8888 13133
ENTRYPOINT ["/usr/local/bin/otelcol-runguard"]
CMD ["--config", "/etc/runguard/config.yaml"]
