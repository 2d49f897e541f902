# Any image with Go, a shell and /etc/ssl/certs/ca-certificates.crt will do.
ARG BUILDER=golang:1.26

FROM --platform=$BUILDPLATFORM $BUILDER AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=dev
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/osproxy ./cmd/osproxy
RUN mkdir -p /out/var/lib /state/osproxy && cp LICENSE /out/

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/ /
COPY --from=build --chown=65532:65532 /state/ /var/lib/
USER 65532:65532
# Moves only the default to /var/lib/osproxy; OSPROXY_STATE_DIR would override a config file too.
ENV XDG_STATE_HOME=/var/lib
EXPOSE 5443 5444
ENTRYPOINT ["/osproxy"]
CMD ["serve"]
