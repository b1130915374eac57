ingot_library(kernels PUBLIC ingot_passes)
