# Any CMake project can add this folder, and link the library `models`.
add_library(models STATIC
  {{SOURCES}})
target_include_directories(models PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_features(models PUBLIC c_std_99)
