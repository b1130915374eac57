ingot_library(support PUBLIC fmt::fmt PRIVATE CURL::libcurl nlohmann_json::nlohmann_json ingot_runtime LibArchive::LibArchive PkgConfig::libzip)
