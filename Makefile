GO ?= go
BIN := $(CURDIR)/bin

VERSION ?= $(shell sed -n 's/^appVersion: //p' charts/graft/Chart.yaml)
PLATFORMS ?= $(shell $(GO) env GOOS)/$(shell $(GO) env GOARCH)
# Support for Go plugins, which nothing uses, would make two binaries a quarter larger.
TAGS := -tags kustomize_disable_go_plugin_support

.PHONY: build test soak demo bench bench-large dist lint generate check-generated

build:
	$(GO) build $(TAGS) -o $(BIN)/ ./cmd/...

# Go's cache of test results does not know that tests run the binaries.
test: build
	GRAFT_BIN_DIR=$(BIN) $(GO) test -count 1 -timeout 18m -parallel 8 $(TESTFLAGS) ./...

SEED ?= 1
FAULTS ?= 1000

soak: build
	GRAFT_BIN_DIR=$(BIN) GRAFT_REQUIRE_PROGRAMS=1 $(GO) test ./test/faults -count 1 -timeout 0 -parallel 8 -v -run UnderFaults -args -seed $(SEED) -faults $(FAULTS) $(SOAKFLAGS)

demo: build
	$(BIN)/graft-sandbox demo

bench: build
	$(GO) run ./bench --bin $(BIN) $(or $(BENCHFLAGS),--chart docs/performance.svg)

bench-large: build
	$(GO) run ./bench --bin $(BIN) --scale 10 --alone $(BENCHFLAGS)

dist:
	GO=$(GO) scripts/dist.sh $(VERSION) $(PLATFORMS)

# The linter's cache holds absolute paths, so one that another checkout filled gives false findings.
lint: check-generated
	$(GO) vet ./...
	GOLANGCI_LINT_CACHE=$(CURDIR)/.cache/golangci-lint golangci-lint run ./...

generate:
	$(GO) tool controller-gen object crd paths=./api/... output:crd:dir=api/crds
	$(GO) generate ./pkg/ownership
	$(GO) test ./internal/terraform/provider -run Reference -update
	rm -rf charts/graft/files/crds && mkdir charts/graft/files/crds && cp api/crds/*.yaml charts/graft/files/crds/

# Fails when a generated file was not committed with the change that it follows from.
check-generated:
	@before=$$(find api charts docs pkg -type f | sort | xargs cksum); $(MAKE) --no-print-directory generate && \
	test "$$before" = "$$(find api charts docs pkg -type f | sort | xargs cksum)" || \
	{ echo "generated files were out of date; commit the result of make generate"; exit 1; }
