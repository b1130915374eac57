ingot_library(memory PUBLIC ingot_ir)
