ingot_library(support PUBLIC fmt::fmt Threads::Threads PRIVATE LibArchive::LibArchive PkgConfig::libzip)
