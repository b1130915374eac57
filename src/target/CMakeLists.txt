ingot_library(target PUBLIC ingot_support PRIVATE ingot_runtime llvm)
