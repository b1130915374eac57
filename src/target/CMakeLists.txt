ingot_library(target PUBLIC ingot_support PRIVATE nlohmann_json::nlohmann_json ingot_runtime llvm)
