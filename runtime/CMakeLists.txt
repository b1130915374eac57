# What is deployed. It uses no library, so that INGOT_RUNTIME_ONLY builds it with nothing but a C++ compiler.
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64|arm64)$" OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  message(FATAL_ERROR "The runtime is for 64-bit Linux on x86-64 or AArch64. For others, use `--target c`, which needs none")
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
file(GLOB program_sources CONFIGURE_DEPENDS program/*.cpp)
list(REMOVE_ITEM sources ${program_sources})

add_library(ingot_runtime STATIC ${sources})
target_include_directories(ingot_runtime PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}> $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
# A project in C would not link libstdc++ by itself.
target_link_libraries(ingot_runtime PRIVATE -pthread ${CMAKE_DL_LIBS} $<INSTALL_INTERFACE:stdc++>)

# The same objects, of which only ingot/ingot.h is exported and the rest is dropped if that does not need it.
add_library(ingot_runtime_shared SHARED $<TARGET_OBJECTS:ingot_runtime>)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(ingot_runtime_shared PROPERTIES
  OUTPUT_NAME ingot_runtime SOVERSION 1 LINKER_LANGUAGE CXX LINK_DEPENDS ${exports})
target_link_options(ingot_runtime_shared PRIVATE LINKER:--version-script=${exports},--gc-sections)
target_link_libraries(ingot_runtime_shared PRIVATE -pthread ${CMAKE_DL_LIBS})
target_include_directories(ingot_runtime_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)

add_executable(ingot-run ${program_sources})
target_link_libraries(ingot-run PRIVATE ingot_runtime)
set_source_files_properties(program/main.cpp PROPERTIES COMPILE_DEFINITIONS INGOT_VERSION="${PROJECT_VERSION}")

# ingot carries these as text, and they are built with users' models. This target is for clang-tidy.
file(GLOB_RECURSE c_sources CONFIGURE_DEPENDS *.c)
add_library(c_sources OBJECT EXCLUDE_FROM_ALL ${c_sources})
target_include_directories(c_sources PRIVATE crt/runtime/include)
target_compile_definitions(c_sources PRIVATE SAMPLES=1 STEPS=1 NUMBER=1 OVERWRITES_INPUTS=0)
