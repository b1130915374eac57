ingot_library(support PUBLIC fmt::fmt PRIVATE ingot_runtime LibArchive::LibArchive PkgConfig::libzip)
