ingot_library(package PUBLIC ingot_runtime ingot_support PRIVATE ingot_ir nlohmann_json::nlohmann_json)
ingot_embed(ingot_package crt_files ${PROJECT_SOURCE_DIR}/runtime/crt)
