ingot_library(passes PUBLIC ingot_ops ingot_target)
