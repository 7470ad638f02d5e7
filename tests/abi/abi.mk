# The ABI suite reads the toolkit's cuda.h from CUDA_HOME, or else from under /usr/local.

CUDA_HEADER := $(firstword $(wildcard $(if $(CUDA_HOME),$(CUDA_HOME),/usr/local/cuda*)/include/cuda.h))
ABI_CPPFLAGS := -I$(BUILD)/tests/abi $(if $(CUDA_HEADER),-isystem $(dir $(CUDA_HEADER)))
ABI_OBJECTS := $(call objects_of,tests/abi/*.c)

$(BUILD)/tests/abi/cuda_facts.def: tests/abi/list_facts.awk shim/driver/cuda_types.h
	@mkdir -p $(@D)
	awk -f $^ >$@

$(ABI_OBJECTS): $(BUILD)/tests/abi/cuda_facts.def $(CUDA_HEADER)
$(ABI_OBJECTS): ALL_CFLAGS += $(ABI_CPPFLAGS)
$(ABI_OBJECTS): SANITIZER :=
$(BUILD)/tests/abi_test: $(ABI_OBJECTS)

test-headers: $(BUILD)/tests/abi/cuda_facts.def
