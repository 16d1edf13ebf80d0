BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
# Tests spend part of their time waiting, and some start jobs of several ranks.
TEST_WORKERS ?= $(shell echo $$(($(JOBS) < 6 ? $(JOBS) + 1 : 6)))
CUDA_ARCH ?= native
# PACKAGES=true installs no system package.
PACKAGES ?= scripts/packages
MAKEFLAGS += --no-print-directory
export RINGSIDE_BUILD = $(abspath $(BUILD))

# $(call configure,FOLDER,SANITIZERS) prepares a build that includes the tests.
configure = cmake -S . -B $(1) -DRINGSIDE_TESTS=ON -DRINGSIDE_SANITIZE=$(2) --log-level=WARNING
compile = MAKEFLAGS=--no-print-directory cmake --build $(1) -j $(JOBS)
# Older sanitizer runtimes crash when the kernel randomises addresses as widely as it now does.
fixed_addresses = $(shell setarch -R true 2>/dev/null && echo setarch -R)
pytest = python=$$(scripts/venv test) && "$$python" -m pytest
comma = ,
QUICK_TESTS = tests/docs tests/format tests/model tests/cli/test_cli.py \
	$(addprefix tests/analysis/test_,generated_faults.py losses.py report.py)

.PHONY: all install demo check test stress test-gpu bench lint format clean with-tests
.NOTPARALLEL:

all:
	@test -e $(BUILD)/Makefile || cmake -S . -B $(BUILD) --log-level=WARNING
	@$(call compile,$(BUILD))

install: all
	DESTDIR="$(DESTDIR)" cmake --install $(BUILD) --prefix "$(PREFIX)"

# A CUDA program, as in `make build/bin/two_streams`.
vpath %.cu examples tests/gpu bench/gpu
$(BUILD)/bin/%: %.cu include/ringside/device.cuh | all
	nvcc -O2 -arch=$(CUDA_ARCH) -Iinclude -o $@ $< -L$(BUILD)/lib -lringside -Xlinker -rpath='$$ORIGIN/../lib'

demo:
	@$(PACKAGES) build demo
	@$(MAKE) all
	@scripts/demo $(abspath $(BUILD))

with-tests:
	@$(PACKAGES) build test
	@$(call configure,$(BUILD))
	@$(call compile,$(BUILD))

# $(call build_sanitized,NAME,SANITIZERS,TARGET)
define build_sanitized
@$(call configure,$(BUILD)/$(1),$(2))
@$(call compile,$(BUILD)/$(1)) --target $(3)
endef

# $(call sanitized,NAME,SANITIZERS)
define sanitized
$(call build_sanitized,$(1),$(2),unit-tests)
cd $(BUILD)/$(1) && $(fixed_addresses) ctest -j $(JOBS) --output-on-failure
endef

# What needs no PyTorch, browser or sanitizer.
check: with-tests
	cd $(BUILD) && ctest -j $(JOBS) --output-on-failure
	$(pytest) -q -n $(JOBS) $(QUICK_TESTS)

test: with-tests
	@$(PACKAGES) monitoring
	cd $(BUILD) && ctest -j $(JOBS) --output-on-failure
	$(call sanitized,address,address$(comma)undefined)
	$(call sanitized,thread,thread)
	@scripts/venv torch-latest && scripts/venv torch-2.5
	$(pytest) -n $(TEST_WORKERS) --dist loadfile

# `make test` runs the short form of the same tests. STRESS_FLAGS go to pytest, as in `--seed 2`.
stress: with-tests
	$(call build_sanitized,address,address$(comma)undefined,ringside-chaos)
	$(call build_sanitized,thread,thread,ringside-chaos)
	@scripts/venv torch-latest
	$(pytest) tests/stress tests/python/test_wheel.py --full $(STRESS_FLAGS)

# These two install nothing, as GPU machines are often offline; python3 must be the one with PyTorch.
# NCCL lists the libraries to test on, in place of PyTorch's own. GPU_FLAGS go to pytest.
test-gpu: all
	python3 -m pytest tests/gpu $(addprefix --nccl=,$(NCCL)) $(GPU_FLAGS)

bench: all
	@$(call compile,$(BUILD)) --target benchmarks
	$$(scripts/venv test) bench/run.py $(BENCH_FLAGS) $(PLUGIN)

lint:
	@$(PACKAGES) build test lint
	@$(call configure,$(BUILD))
	scripts/lint $(BUILD)

format:
	@$(PACKAGES) test lint
	scripts/lint --format

clean:
	rm -rf $(BUILD)
