TOOLS    := $(CURDIR)/.tools
AZURITE  := $(TOOLS)/node_modules/.bin/azurite
LINT_VERSION := v2.15.0
LINT     := $(TOOLS)/golangci-lint-$(LINT_VERSION)/golangci-lint
BICEP_VERSION := 0.29.47
BICEP    := $(TOOLS)/bicep/installed-$(BICEP_VERSION)

# Extra flags for go test, such as -race.
TESTFLAGS ?=

.PHONY: build app test soak lint pgo reference lint-bicep deploy

# The command line, for this machine.
build:
	go build -o dist/ ./handler/cmd/sluice

# dist/app/, where `func start` runs, and dist/app.zip, which Azure runs.
app:
	go run ./handler/cmd/stage

# The profile would have every package compiled twice; the end-to-end tests do stage the app with it.
# Without micromamba there is no Bicep, and the test of the template is skipped.
test: $(AZURITE) $(if $(shell command -v micromamba),$(BICEP))
	go test -pgo=off -timeout 30m $(TESTFLAGS) ./...

# Kills the handler in mid-ingest behind a bad network, and checks that no row is lost or doubled.
KILLS ?= 200
SEED  ?= 1
soak: $(AZURITE)
	go test ./handler/e2e -run '^TestSoak$$' -v -count 1 -timeout 2h -kills $(KILLS) -seed $(SEED)

lint: $(LINT) lint-bicep
	@unformatted=$$(gofmt -l handler); test -z "$$unformatted" || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	go vet -pgo=off ./...
	GOFLAGS=-pgo=off $(LINT) run

# Both commands also report on every module.
lint-bicep: $(BICEP)
	.ci/bicep lint infra/main.bicep
	.ci/bicep build-params infra/example.bicepparam --stdout >/dev/null

# make deploy NAME=sluice LOCATION=westeurope, as in docs/deploying.md.
RESOURCE_GROUP ?= $(NAME)
PARAMETERS     ?= name=$(NAME)
deploy: app
	@test -n "$(RESOURCE_GROUP)" -a "$(PARAMETERS)" != name= || { echo "set NAME, or RESOURCE_GROUP and PARAMETERS"; exit 2; }
	$(if $(LOCATION),az group create --name "$(RESOURCE_GROUP)" --location "$(LOCATION)" --output none)
	app=$$(az deployment group create --resource-group "$(RESOURCE_GROUP)" --name sluice --template-file infra/main.bicep \
		--parameters $(PARAMETERS) --query properties.outputs.appName.value --output tsv) && \
	az functionapp deployment source config-zip --resource-group "$(RESOURCE_GROUP)" --name "$$app" --src dist/app.zip --build-remote false
	az deployment group show --resource-group "$(RESOURCE_GROUP)" --name sluice --query properties.outputs --output yaml

# The profile that guides the compiler. DATA is the folder that bench/make_data.py has filled.
pgo:
	SLUICE_BENCH_DATA="$(abspath $(DATA))" go test ./handler/cmd/sluice -pgo=off -run NONE -bench Convert -benchtime 6x \
		-trimpath -o $(TOOLS)/sluice.test -cpuprofile handler/cmd/sluice/default.pgo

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

$(BICEP):
	micromamba create --yes --quiet --prefix $(@D) --override-channels --channel conda-forge bicep=$(BICEP_VERSION)
	touch $@
