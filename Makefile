.PHONY: build dist test lint e2e

build:
	CGO_ENABLED=0 go build -trimpath -o osproxy ./cmd/osproxy

test:
	go test ./...

lint:
	golangci-lint run

# Real clients against real OpenStack on loopback. See docs/testing.md.
e2e:
	e2e/lab/lab install && e2e/lab/lab with go test -tags e2e -count=1 -p 2 -parallel 4 -timeout 15m ./e2e/... ./internal/store/...

# The tests of the guard, following, merging and Terraform, on today's Keystone and Neutron. See e2e/lab/README.md.
.PHONY: e2e-forky
e2e-forky: export LAB_RELEASE = forky
e2e-forky:
	e2e/lab/lab install && e2e/lab/lab with go test -tags e2e -count=1 -p 2 -parallel 4 -timeout 15m \
		$(addprefix ./e2e/,harness contract lockout follow merge steady clients)

# Archives and checksums in dist/. Takes VERSION, PLATFORMS and DIST; see docs/install.md.
dist:
	scripts/dist

# osproxy beside its peers. ARGS='-rounds 3 -time 1s json' runs one scenario; ARGS=-h lists them.
.PHONY: bench
bench:
	bench/run $(ARGS)

# Mixed traffic, reloads and outages for SOAK_TIME (10m). Needs no lab.
.PHONY: soak
soak:
	go test -tags e2e,soak -count=1 -timeout 0 -v ./e2e/soak

# A sample of the Terraform provider's own acceptance tests, directly and in both modes.
.PHONY: provider
provider:
	e2e/lab/lab install && e2e/lab/lab with go test -tags e2e,provider -count=1 -parallel 4 -timeout 30m -v -run TestProviderSuite ./e2e/acceptance

# Removes each rule of the lockout policy in turn, and checks that a test then fails.
.PHONY: mutations
mutations:
	go test -tags mutation -count=1 -timeout 30m -run Removing ./auth/lockout
