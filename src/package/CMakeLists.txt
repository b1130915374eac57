ingot_library(package PUBLIC ingot_runtime ingot_support PRIVATE nlohmann_json::nlohmann_json)
