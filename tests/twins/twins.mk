# `make check-twins` compares random kernels with their twins on an emulator, assembles the twins,
# and compares what ptxas fuses in them. It needs nvcc and nvdisasm, and no GPU.
# KERNELS=500 is the full run. SEED chooses other kernels, inputs
# and schedules. LINES_SM lists the architectures whose line tables are held against nvdisasm.
# TWINS_ARGS passes options such as `--kernel k100017 --verbose`.
include bench/cuda.mk

KERNELS ?= 60
SEED ?= 1
LINES_SM ?= 75 90 120
NVDISASM ?= nvdisasm

TWINS := $(BUILD)/tests/twins
TWINS_MAINS := $(TWINS)/compare $(TWINS)/selfcheck $(TWINS)/write_twins $(TWINS)/read_lines
TWINS_OBJECTS := $(filter-out $(TWINS_MAINS:=.o), \
	$(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/twins/*.c tests/twins/emulator/*.c)))
TWINS_HEADERS := tests/twins/kernel.cuh tests/twins/layout.h

# sm_80 is the first with redux, and later cards compile its PTX too.
TWINS_NVCC = $(NVCC) -ptx -arch=sm_80 -I. -w -o $@ $<

# Usage: $(call twins_files,SEED,KERNELS). A file is named for its first kernel and their count.
twins_files = $(TWINS)/physics.ptx $(TWINS)/physics-sm_52.ptx \
	$(shell awk 'BEGIN { for (i = 0; i < $(2); i += 20) \
	print "$(TWINS)/random/" $(1) * 100000 + i "-" ($(2) - i < 20 ? $(2) - i : 20) ".ptx" }')

$(TWINS)/emulator/real.o: ALL_CFLAGS += -frounding-math -ffp-contract=off

$(BUILD)/tests/cut/suspending_test $(BUILD)/tests/code/suspend_unit_test $(TWINS_MAINS): \
	$(BUILD)/tests/machine/ptxas.o
$(BUILD)/tests/code/suspend_unit_test: $(TWINS)/assembler.o $(TWINS)/support.o

$(TWINS_MAINS): %: %.o $(TWINS_OBJECTS) $(SHIM_ARCHIVE)
	$(CC) -o $@ $^ $(ALL_LDFLAGS) -lm -ldl

.PRECIOUS: $(TWINS)/random/%.cu
$(TWINS)/random/%.cu: tests/twins/generate.py
	@mkdir -p $(@D)
	$(PYTHON) $< $(subst -, ,$*) >$@

$(TWINS)/random/%.ptx: $(TWINS)/random/%.cu $(TWINS_HEADERS)
	$(TWINS_NVCC)

$(TWINS)/products-%.ptx: tests/twins/products.py
	@mkdir -p $(@D)
	$(PYTHON) $< $(subst -, ,$*) >$(@:.ptx=.cu)
	$(NVCC) -ptx -arch=sm_80 -w -o $@ $(@:.ptx=.cu)

TWINS_PRODUCTS = $(TWINS)/products-$(SEED)00000-$(KERNELS).ptx

$(TWINS)/passers-%.ptx: tests/twins/passers.py
	@mkdir -p $(@D)
	$(PYTHON) $< $(subst -, ,$*) >$@

TWINS_PASSERS = $(TWINS)/passers-$(SEED)00000-$(KERNELS).ptx

$(TWINS)/physics.ptx: tests/twins/physics.cu $(TWINS_HEADERS)
	@mkdir -p $(@D)
	$(TWINS_NVCC)

# With nvcc 12's default target, which nvcc 13 no longer writes, and with names of their own.
$(TWINS)/physics-sm_52.ptx: $(TWINS)/physics.ptx
	sed -E 's/^\.target .*/.target sm_52/; s/_g[0-9x]+_b/52&/g' $< >$@

$(TWINS)/pairs.ptx: tests/twins/pairs.cu
	@mkdir -p $(@D)
	$(NVCC) -ptx -rdc=true -arch=sm_75 -o $@ $<

.PHONY: check-twins twins-programs twins-card-programs
check-twins:
	@$(MAKE) $(PARALLEL) twins-programs $(call twins_files,$(SEED),$(KERNELS)) $(TWINS_PRODUCTS) \
		$(TWINS_PASSERS) $(TWINS)/pairs.ptx
	$(TWINS)/selfcheck
	$(PYTHON) tests/twins/check_lines.py --toolkit $(dir $(NVCC)).. --nvdisasm $(NVDISASM) \
		$(TWINS)/read_lines $(TWINS)/pairs.ptx $(LINES_SM)
	rm -rf $(TWINS)/written
	$(TWINS)/compare --seed $(SEED) --twins $(TWINS)/written $(TWINS_ARGS) \
		$(call twins_files,$(SEED),$(KERNELS))
	$(TWINS)/compare --seed $(SEED) --twins $(TWINS)/written $(TWINS_PASSERS)
	$(TWINS)/write_twins $(TWINS)/written $(TWINS_PRODUCTS) | cut -f2,3 | sort | uniq -c
	$(PYTHON) tests/twins/assemble.py --ptxas $(dir $(NVCC))ptxas --nvdisasm $(NVDISASM) \
		$(TWINS)/written

twins-programs: $(TWINS_MAINS)

# tests/card/test_twins.py expects these.
twins-card-programs: $(TWINS)/compare $(call twins_files,1,600) $(TWINS)/passers-100000-200.ptx
test-gpu-programs: twins-card-programs
