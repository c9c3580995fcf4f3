TOOLS    := $(CURDIR)/.tools
AZURITE  := $(TOOLS)/node_modules/.bin/azurite
LINT_VERSION := v2.15.0
LINT     := $(TOOLS)/golangci-lint-$(LINT_VERSION)/golangci-lint

# Extra flags for go test, such as -race.
TESTFLAGS ?=

.PHONY: build app test lint reference

# The command line, for this machine.
build:
	go build -o dist/ ./handler/cmd/sluice

# dist/app/, where `func start` runs, and dist/app.zip, which Azure runs.
app:
	go run ./handler/cmd/stage

test: $(AZURITE)
	go test -timeout 30m $(TESTFLAGS) ./...

lint: $(LINT)
	@unformatted=$$(gofmt -l handler); test -z "$$unformatted" || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	go vet ./...
	$(LINT) run

# docs/reference.md, from the declarations in the code.
reference:
	go test ./handler/internal/cli -run TestReference -update

$(AZURITE): .ci/package.json .ci/package-lock.json
	mkdir -p $(TOOLS)
	cp $^ $(TOOLS)
	npm ci --prefix $(TOOLS) --ignore-scripts --no-audit --no-fund --loglevel error
	touch $@

$(LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
