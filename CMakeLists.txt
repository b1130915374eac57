cmake_minimum_required(VERSION 3.25)
set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build")
project(ingot VERSION 0.1.0 LANGUAGES C CXX)

option(INGOT_RUNTIME_ONLY "Build only the runtime and ingot-run, which need no other library" OFF)
option(INGOT_TESTS "Build the tests" ON)
option(INGOT_VERIFY_IR "Verify the IR after each pass" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)  # the Python module links the same libraries
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Folded constants must not depend on whether the host compiler fuses a multiply and an add.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off -fno-semantic-interposition)
add_link_options(LINKER:--as-needed)

add_subdirectory(runtime)
if(INGOT_RUNTIME_ONLY)
  include(cmake/install.cmake)
  return()
endif()

include(cmake/dependencies.cmake)
include(cmake/library.cmake)

# A folder may include only those before it; tests/project/test_layers.py reads this list.
set(INGOT_FOLDERS support ir target ops import passes kernels memory executor emit package driver cli)

foreach(folder IN LISTS INGOT_FOLDERS)
  add_subdirectory(src/${folder})
endforeach()
add_subdirectory(back_ends/dnnl)

# The Python package is built for pip, and once the Makefile has made its virtual environment.
file(GLOB nanobind_ROOT CONFIGURE_DEPENDS ${PROJECT_BINARY_DIR}/venv/lib/python*/site-packages/nanobind/cmake)
if(SKBUILD OR nanobind_ROOT)
  add_subdirectory(python)
endif()

include(cmake/install.cmake)

if(INGOT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
