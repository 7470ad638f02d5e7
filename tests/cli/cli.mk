# What the suites of the command and the API need.

CLI_SUPPORT := $(BUILD)/tests/cli/cli.o

$(CLI_SUPPORT): $(TEST_LIBRARIES)/ready | $(JANSSON)/ready
$(CLI_SUPPORT): ALL_CFLAGS += $(TEST_CPPFLAGS)
$(CLI_SUPPORT): SANITIZER :=
$(filter $(BUILD)/tests/cli_% $(BUILD)/tests/api_test,$(SUITE_PROGRAMS)): $(CLI_SUPPORT)

UNIT_OBJECTS += $(BUILD)/shim/probe/jetson.o $(BUILD)/shim/parse.o

# A program that no preload can enter.
$(BUILD)/tests/cli/static:
	@mkdir -p $(@D)
	echo 'int main(void) { return 0; }' | $(CC) -static -x c -o $@ -

test-programs: $(BUILD)/tests/cli/static
