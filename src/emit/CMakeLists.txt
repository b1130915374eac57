ingot_library(emit PUBLIC ingot_ir ingot_target PRIVATE lld)
