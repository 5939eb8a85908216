FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath -o /graft-operator \
    -ldflags "-s -w -X github.com/graft-fleet/graft/internal/version.release=${VERSION}" ./cmd/graft-operator

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /graft-operator /graft-operator
USER 65532:65532
ENTRYPOINT ["/graft-operator"]
