ingot_library(driver
  PUBLIC ingot_emit ingot_executor ingot_import ingot_package
  PRIVATE nlohmann_json::nlohmann_json)
set_source_files_properties(pipeline.cpp PROPERTIES COMPILE_DEFINITIONS INGOT_VERIFY_IR=$<BOOL:${INGOT_VERIFY_IR}>)
ingot_embed(ingot_driver harness_files ${PROJECT_SOURCE_DIR}/runtime/harness)
ingot_embed(ingot_driver serve_files ${PROJECT_SOURCE_DIR}/runtime/serve)
ingot_embed(ingot_driver template_files ${PROJECT_SOURCE_DIR}/templates)
ingot_embed(ingot_driver remote_scripts ${CMAKE_CURRENT_SOURCE_DIR}/remote/scripts)
ingot_embed(ingot_driver glue_files ${PROJECT_SOURCE_DIR}/runtime/glue)
ingot_embed(ingot_driver inspect_page_files ${CMAKE_CURRENT_SOURCE_DIR}/inspect/page)
