find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_custom_target(tests)

# One program for each folder: tests/ir/*.cpp becomes build/tests/ir_test. Shared helpers are included by
# their path under tests/.
foreach(folder runtime ${INGOT_FOLDERS})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(sources)
    add_executable(${folder}_test EXCLUDE_FROM_ALL ${sources})
    add_dependencies(tests ${folder}_test)
    target_include_directories(${folder}_test PRIVATE .)
    # Tests run for less time than optimising them takes.
    target_compile_options(${folder}_test PRIVATE -O0)
    target_link_libraries(${folder}_test PRIVATE ingot_${folder} GTest::gmock GTest::gtest_main rapidcheck)
    gtest_discover_tests(${folder}_test TEST_PREFIX ${folder}. DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                         PROPERTIES ENVIRONMENT RC_PARAMS=seed=1 TIMEOUT 300)
  endif()
endforeach()

add_library(toy_package INTERFACE)
target_link_libraries(toy_package INTERFACE ingot_package)
target_compile_definitions(toy_package INTERFACE TOY_MODEL_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
foreach(offset 1 2)
  add_library(toy_model_${offset} MODULE EXCLUDE_FROM_ALL fixtures/toy_model.cpp)
  target_include_directories(toy_model_${offset} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_compile_definitions(toy_model_${offset} PRIVATE OFFSET=${offset})
  add_dependencies(toy_package toy_model_${offset})
endforeach()
foreach(folder runtime package driver)
  target_link_libraries(${folder}_test PRIVATE toy_package)
endforeach()
