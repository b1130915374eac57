# The package is put together in <build>/python/ingot, where the tests import it.
if(NOT SKBUILD)
  set(Python_EXECUTABLE ${PROJECT_BINARY_DIR}/venv/bin/python)
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
find_package(nanobind CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/ingot)
file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(python_module NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
set_target_properties(python_module PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
target_link_libraries(python_module PRIVATE ingot_cli Python::NumPy)
# The process may hold other copies of lld and protobuf.
target_link_options(python_module PRIVATE LINKER:--exclude-libs,ALL)

file(MAKE_DIRECTORY ${package})
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/ingot ingot/*.py*)
foreach(file IN LISTS files ITEMS py.typed)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/ingot/${file} ${package}/${file} SYMBOLIC)
endforeach()

if(SKBUILD)
  set_target_properties(python_module PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS python_module DESTINATION ${SKBUILD_PLATLIB_DIR}/ingot)
  set_target_properties(ingot PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
