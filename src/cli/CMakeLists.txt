ingot_library(cli PUBLIC ingot_driver PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
set_source_files_properties(commands.cpp PROPERTIES COMPILE_DEFINITIONS INGOT_VERSION="${PROJECT_VERSION}")

add_executable(ingot main.cpp)
target_link_libraries(ingot PRIVATE ingot_cli)
