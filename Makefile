# A thin front for CMake. Pass it settings in CMAKE_FLAGS, as in: make test CMAKE_FLAGS=-DBOBBIN_SANITIZE=thread

BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
SOAK_MINUTES ?= 10
export SOAK_MINUTES
MAKEFLAGS += --no-print-directory

configure = cmake -S . -B $(1) --log-level=NOTICE $(2) $(CMAKE_FLAGS)
build = cmake --build $(1) --parallel $(JOBS) --target $(2)
# Looking for the benchmark's peers is slow, so it has a build folder of its own.
BENCH_BUILD = $(BUILD)/with-bench

.PHONY: all demo test bench soak dist docs install package format clean configured bench-configured
.NOTPARALLEL:

all: configured
	$(call build,$(BUILD),bobbin bobbin_shared)

demo: bench-configured
	$(call build,$(BENCH_BUILD),wordcount)
	$(BENCH_BUILD)/examples/wordcount
	$(call build,$(BENCH_BUILD),demo_compare)

test: configured
	$(call build,$(BUILD),all)
	cd $(BUILD) && ctest --output-on-failure --parallel $(JOBS) $(CTEST_FLAGS)

bench: bench-configured
	$(call build,$(BENCH_BUILD),bench)

soak docs: configured
	$(call build,$(BUILD),$@)

dist:
	cmake -DOUTPUT=dist -P cmake/Amalgamate.cmake

install: all
	cmake --install $(BUILD) --prefix $(PREFIX)
	if [ -z "$(DESTDIR)" ] && [ -w /etc/ld.so.cache ]; then ldconfig; fi

package: all docs
	cd $(BUILD) && cpack && cpack --config CPackSourceConfig.cmake

format:
	git ls-files '*.c' '*.h' '*.cpp' '*.hpp' | xargs clang-format -i

clean:
	rm -rf $(BUILD) dist

configured:
	$(call configure,$(BUILD))

bench-configured:
	$(call configure,$(BENCH_BUILD),-DBOBBIN_BENCH=ON)
