ingot_library(import PUBLIC ingot_ops flatbuffers::flatbuffers protobuf::libprotobuf-lite)

set(tflite_folder ${PROJECT_BINARY_DIR}/generated/import/tflite)
add_custom_command(
  OUTPUT ${tflite_folder}/schema_generated.h
  COMMAND flatbuffers::flatc --cpp --scoped-enums -o ${tflite_folder} ${CMAKE_CURRENT_SOURCE_DIR}/tflite/schema.fbs
  DEPENDS tflite/schema.fbs)
target_sources(ingot_import PRIVATE ${tflite_folder}/schema_generated.h)
