ingot_library(executor PUBLIC ingot_kernels ingot_memory)
