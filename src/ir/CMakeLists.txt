ingot_library(ir PUBLIC ingot_support)
