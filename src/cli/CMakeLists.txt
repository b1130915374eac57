ingot_library(cli PUBLIC ingot_driver PRIVATE CLI11::CLI11)

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/main.cpp AND EXISTS ${PROJECT_SOURCE_DIR}/src/driver/pipeline.cpp)
  add_executable(ingot main.cpp)
  target_link_libraries(ingot PRIVATE ingot_cli)
endif()
