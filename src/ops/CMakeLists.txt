ingot_library(ops PUBLIC ingot_ir)
