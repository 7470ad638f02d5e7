# The suites for reading images and rewriting PTX. Their samples are built with the nvcc in
# CUDA_HOME, or else under /usr/local; without one, the tests that need them are skipped.

SLICE_NVCC := $(firstword $(wildcard $(if $(CUDA_HOME),$(CUDA_HOME),/usr/local/cuda*)/bin/nvcc))
SLICE_SAMPLES := $(BUILD)/tests/slice/samples
SLICE_KIT := $(call objects_of,tests/slice/*.c)
SLICE_PURE := $(call objects_of,$(addprefix shim/slice/,image.c decompress.c rewrite.c ptx_*.c))
SLICE_SUITES := $(addprefix $(BUILD)/tests/unit/,image_test rewrite_test rewrite_samples_test)

$(SLICE_KIT): $(TEST_LIBRARIES)/ready | $(JANSSON)/ready
$(SLICE_KIT): ALL_CFLAGS += $(TEST_CPPFLAGS) -DTOOLKIT_BIN='"$(dir $(SLICE_NVCC))"'
$(SLICE_SUITES): $(SLICE_KIT) $(SLICE_PURE)

# Usage: $(call slice_sample,FILE,SOURCE,NVCC FLAGS)
define slice_sample
$(SLICE_SAMPLES)/$(1): tests/slice/samples/$(2).cu tests/slice/slice.mk
	@mkdir -p $$(@D)
	$(SLICE_NVCC) -$(subst .,,$(suffix $(1))) $(3) -o $$@ $$<
$(SLICE_SUITES): | $(SLICE_SAMPLES)/$(1)
endef

ifneq ($(SLICE_NVCC),)
slice_code = -gencode arch=compute_$(1),code=$(2)_$(1)
$(eval $(call slice_sample,ordinary.ptx,ordinary,-arch=sm_90))
$(eval $(call slice_sample,debug.ptx,ordinary,-arch=sm_90 -G))
$(eval $(call slice_sample,lineinfo.ptx,ordinary,-arch=sm_75 -lineinfo))
$(eval $(call slice_sample,libraries.ptx,libraries,-arch=sm_90 -std=c++17))
$(eval $(call slice_sample,unsafe.ptx,unsafe,-arch=sm_90 -rdc=true))
$(eval $(call slice_sample,default.fatbin,tiny,-arch=sm_90))
$(eval $(call slice_sample,speed.fatbin,tiny,-arch=sm_90 --compress-mode=speed))
$(eval $(call slice_sample,plain.fatbin,tiny,-arch=sm_90 -no-compress))
$(eval $(call slice_sample,specific.fatbin,tiny,-arch=sm_90a))
$(eval $(call slice_sample,relocatable.fatbin,tiny,-arch=sm_90 -rdc=true))
$(eval $(call slice_sample,unfused.fatbin,tiny,-arch=sm_90 -Xptxas --fmad=false))
$(eval $(call slice_sample,uncached.fatbin,tiny,-arch=sm_90 -Xptxas -dlcm=cg))
$(eval $(call slice_sample,several.fatbin,tiny,$$(call slice_code,75,compute) \
	$$(call slice_code,80,compute) $$(call slice_code,86,sm)))
$(eval $(call slice_sample,mismatched.fatbin,tiny,$$(call slice_code,90a,sm) \
	$$(call slice_code,90,compute)))
$(eval $(call slice_sample,no_ptx.fatbin,tiny,$$(call slice_code,90,sm)))
$(eval $(call slice_sample,tiny.cubin,tiny,-arch=sm_90))
endif
