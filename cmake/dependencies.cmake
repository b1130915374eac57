find_package(CLI11 REQUIRED)
find_package(CURL 7.85 REQUIRED)
find_package(FlatBuffers REQUIRED)
find_package(fmt REQUIRED)
find_package(LibArchive REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Protobuf REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

# LLVM's own CMake package insists on every tool and static library that the distribution splits off.
find_program(LLVM_CONFIG llvm-config-19 REQUIRED)
execute_process(COMMAND ${LLVM_CONFIG} --prefix OUTPUT_VARIABLE llvm_prefix OUTPUT_STRIP_TRAILING_WHITESPACE)
find_library(LLVM_LIBRARY LLVM-19 HINTS ${llvm_prefix}/lib REQUIRED)
# Debian's is a link from the -dev package, which would hide the real dependency from dpkg-shlibdeps.
file(REAL_PATH ${LLVM_LIBRARY} LLVM_LIBRARY)
find_library(LLD_ELF_LIBRARY lldELF PATHS ${llvm_prefix}/lib NO_DEFAULT_PATH REQUIRED)
find_library(LLD_COMMON_LIBRARY lldCommon PATHS ${llvm_prefix}/lib NO_DEFAULT_PATH REQUIRED)

add_library(llvm INTERFACE)
target_include_directories(llvm SYSTEM INTERFACE ${llvm_prefix}/include)
target_link_libraries(llvm INTERFACE ${LLVM_LIBRARY})

add_library(lld INTERFACE)
target_link_libraries(lld INTERFACE ${LLD_ELF_LIBRARY} ${LLD_COMMON_LIBRARY} llvm ZLIB::ZLIB PkgConfig::zstd)

# lld links ingot itself several times faster than the system's linker.
add_link_options(-B${llvm_prefix}/bin -fuse-ld=lld)
