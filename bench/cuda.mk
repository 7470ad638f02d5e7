# The CUDA toolkit, for the targets that run on a real card. Nothing here runs during a plain `make`.
ifndef CUDA_MK
CUDA_MK := included

PYTHON ?= python3
CUDA_HOME ?= /usr/local/cuda
NVCC ?= $(CUDA_HOME)/bin/nvcc
CUDA_ARCH ?= native
ALL_NVCCFLAGS = -arch=$(CUDA_ARCH) -O2 -std=c++17 -I. -cudart static \
	$(addprefix -Xcompiler=,-Wall -Wextra -pthread $(WERROR)) $(NVCCFLAGS)

# nvcc takes seconds a file, so these targets build in parallel unless the caller chose otherwise.
PARALLEL = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

endif
