# Builds the sweep's peers into $(OUT). `scripts/bench sweep` calls this.
# NEWEST is the folder that holds the headers of CUB's newest release.

TYPES := uint8_t int8_t uint16_t int16_t uint32_t int32_t uint64_t int64_t __half float double
HEADERS := cases.hpp ../clock.hpp
NVCC := nvcc -O3 -std=c++17 -arch=native

# The rules for one version of CUB, with its program's name and its flags.
define cuda_rules
$(OUT)/$(1)-%.o: cuda_jobs.cu ../cuda.hpp $(HEADERS)
	$(NVCC) $(2) -DELEMENT=$$* -c $$< -o $$@
$(OUT)/$(1).o: cuda_main.cu ../cuda.hpp $(HEADERS)
	$(NVCC) $(2) -c $$< -o $$@
$(OUT)/$(1): $(TYPES:%=$(OUT)/$(1)-%.o) $(OUT)/$(1).o
	$(NVCC) $$^ -lcublas -o $$@
$(OUT)/$(1:sweep-%=groups-%): cuda_groups.cu ../cuda.hpp $(HEADERS)
	$(NVCC) $(2) $$< -o $$@
endef

$(eval $(call cuda_rules,sweep-cuda,))
$(eval $(call cuda_rules,sweep-newest-cuda,-I$(NEWEST)))

$(OUT)/sweep-opencl: opencl.cpp $(HEADERS)
	c++ -O2 -std=c++17 $< -lclblast -lOpenCL -pthread -o $@
