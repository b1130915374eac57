# The library that calls oneDNN. ingot carries it as data, and copies it into the packages that need it.
# oneDNN's own CMake package insists on OpenCL's headers.
find_library(DNNL_LIBRARY dnnl)
find_path(DNNL_INCLUDE_DIR oneapi/dnnl/dnnl.hpp)
if(NOT DNNL_LIBRARY OR NOT DNNL_INCLUDE_DIR)
  message(STATUS "oneDNN was not found, so there will be no target dnnl")
  return()
endif()

set(library ${CMAKE_CURRENT_BINARY_DIR}/libingot_dnnl.so)
add_library(ingot_dnnl MODULE layers.cpp)
set_target_properties(ingot_dnnl PROPERTIES SKIP_BUILD_RPATH ON LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(ingot_dnnl PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_include_directories(ingot_dnnl SYSTEM PRIVATE ${DNNL_INCLUDE_DIR})
target_link_libraries(ingot_dnnl PRIVATE ${DNNL_LIBRARY} gomp ${CMAKE_DL_LIBS})
target_link_options(ingot_dnnl PRIVATE -s LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

add_dependencies(ingot_driver ingot_dnnl)
set_source_files_properties(${PROJECT_SOURCE_DIR}/src/driver/back_end_libraries.cpp TARGET_DIRECTORY ingot_driver
  PROPERTIES COMPILE_DEFINITIONS INGOT_DNNL_LIBRARY="${library}" OBJECT_DEPENDS ${library})
