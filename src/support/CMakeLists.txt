ingot_library(support PUBLIC ingot_runtime fmt::fmt PRIVATE CURL::libcurl nlohmann_json::nlohmann_json LibArchive::LibArchive PkgConfig::libzip)
