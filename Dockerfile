# A fleet worker or API: orch without the embedded Temporal server. It has no Chromium and no Node.js.
FROM golang:1.26.8-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -tags noembed -ldflags=-s -o /orch ./cmd/orch

FROM alpine:3.22.2
RUN apk add --no-cache ca-certificates tzdata && adduser -D -u 10001 orch
COPY --from=build /orch /usr/local/bin/orch
COPY --from=build --chown=orch:orch /src/examples /home/orch/examples
USER 10001:10001
WORKDIR /home/orch
ENTRYPOINT ["orch"]
CMD ["worker", "--agents", "examples"]
