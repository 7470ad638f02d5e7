# `make check` runs every suite on one build. `make test` does so plain, then under ASan and UBSan,
# then under TSan. To run less:  make check SUITES=loader TEST_FLAGS='--filter "routes/*"'

# One test at a time, since many of them measure time.
TEST_FLAGS ?= --jobs 1
SUITES ?= $(patsubst tests/%_test.c,%,$(wildcard tests/*_test.c tests/unit/*_test.c))
UNIT_OBJECTS += $(patsubst %.c,$(BUILD)/%.o,$(wildcard shim/pace/*.c))

objects_of = $(patsubst %.c,$(BUILD)/%.o,$(wildcard $(1)))

# Criterion, where the system lacks it. An RPATH, unlike a RUNPATH, also finds what it depends on.
TEST_LIBRARIES ?= $(abspath $(BUILD))/test-libraries
TEST_LIBRARY_DIRS = $(addprefix $(TEST_LIBRARIES)/,$(addsuffix /$(shell $(CC) -print-multiarch),usr/lib lib))
TEST_LDLIBS = $(foreach dir,$(TEST_LIBRARY_DIRS),-L$(dir) -Wl,-rpath,$(dir)) \
	-Wl,--disable-new-dtags -lcriterion $(JANSSON_LDLIBS) -lm -ldl

$(TEST_LIBRARIES)/ready: scripts/get-libraries
	CC='$(CC)' $< $(@D) criterion/criterion.h libcriterion-dev
	@touch $@

# Hosts are the programs that the shim is preloaded into. One that names no driver symbol does not
# link the driver, and has to dlopen it as libcudart does.
HOST_NAMES := $(sort $(basename $(notdir $(wildcard tests/hosts/*.c))) \
	$(notdir $(patsubst %/,%,$(dir $(wildcard tests/hosts/*/*.c)))))
HOSTS := $(addprefix $(BUILD)/tests/hosts/,$(HOST_NAMES))

$(foreach name,$(HOST_NAMES),$(eval $(BUILD)/tests/hosts/$(name): \
	$(patsubst tests/%.c,$(BUILD)/tests/objects/%.o,$(wildcard tests/hosts/$(name).c tests/hosts/$(name)/*.c))))

# A host built from a directory has that directory's name, so its objects must live elsewhere.
$(BUILD)/tests/objects/%.o: tests/%.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(HOSTS): $(SIM_DRIVER)
	@mkdir -p $(@D)
	$(CC) -o $@ $(filter %.o,$^) $(ALL_LDFLAGS) -Wl,--as-needed $(SIM_DRIVER) -lm -ldl

# Suites only start hosts, so they are not instrumented. Unit suites are, as they hold shim code.
SUITE_PROGRAMS := $(SUITES:%=$(BUILD)/tests/%_test)
UNIT_PROGRAMS := $(filter $(BUILD)/tests/unit/%,$(SUITE_PROGRAMS))
RUNNER_PROGRAMS := $(filter-out $(UNIT_PROGRAMS),$(SUITE_PROGRAMS))
SUPPORT_OBJECTS := $(call objects_of,tests/support/*.c)
RUNNER_OBJECTS := $(RUNNER_PROGRAMS:=.o) $(SUPPORT_OBJECTS)

SANITIZER_LIBRARY := $(if $(findstring address,$(SANITIZE)),libasan.so)$(if $(findstring thread,$(SANITIZE)),libtsan.so)
TEST_CPPFLAGS = -isystem $(TEST_LIBRARIES)/usr/include $(JANSSON_CPPFLAGS) \
	-DBUILD_DIR='"$(abspath $(BUILD))"' -DSOURCE_DIR='"$(CURDIR)"' \
	-DSANITIZER_RUNTIME='"$(if $(SANITIZER_LIBRARY),$(shell $(CC) -print-file-name=$(SANITIZER_LIBRARY)))"'

$(RUNNER_OBJECTS) $(UNIT_PROGRAMS:=.o): $(TEST_LIBRARIES)/ready | $(JANSSON)/ready
$(RUNNER_OBJECTS) $(UNIT_PROGRAMS:=.o): ALL_CFLAGS += $(TEST_CPPFLAGS)
$(RUNNER_OBJECTS): SANITIZER :=

$(RUNNER_PROGRAMS): %: %.o $(SUPPORT_OBJECTS)
	$(CC) -o $@ $^ -pthread $(LDFLAGS) $(TEST_LDLIBS)

# Read late, so that UNIT_OBJECTS can be extended anywhere.
.SECONDEXPANSION:
$(UNIT_PROGRAMS): %: %.o $$(UNIT_OBJECTS)
	$(CC) -o $@ $^ $(ALL_LDFLAGS) $(TEST_LDLIBS)

include tests/loader/loader.mk tests/cli/cli.mk tests/nvml/nvml.mk tests/abi/abi.mk

# Unit suites have one thread, and Criterion maps its arenas where TSan forbids it.
CHECKED_PROGRAMS := $(if $(findstring thread,$(SANITIZE)),$(RUNNER_PROGRAMS),$(SUITE_PROGRAMS))

.PHONY: test check test-headers test-programs
test-headers: $(TEST_LIBRARIES)/ready $(JANSSON)/ready
test-programs: all sim $(HOSTS) $(CHECKED_PROGRAMS)

check: test-programs
	@failed=; for suite in $(CHECKED_PROGRAMS); do \
		echo "$$suite"; $$suite $(TEST_FLAGS) || failed="$$failed $$suite"; \
	done; [ -z "$$failed" ] || { echo "Failed:$$failed" >&2; exit 1; }

FETCHED = TEST_LIBRARIES=$(TEST_LIBRARIES) JANSSON=$(JANSSON)
test: check
	$(MAKE) check BUILD=$(BUILD)/asan SANITIZE=address,undefined $(FETCHED)
	$(MAKE) check BUILD=$(BUILD)/tsan SANITIZE=thread $(FETCHED)
