ingot_library(import PUBLIC ingot_ops flatbuffers::flatbuffers protobuf::libprotobuf-lite)
# Otherwise FlexBuffers needs an object of libflatbuffers.a, which Debian does not build for shared libraries.
target_compile_definitions(ingot_import PRIVATE FLATBUFFERS_LOCALE_INDEPENDENT=0)

set(tflite_folder ${PROJECT_BINARY_DIR}/generated/import/tflite)
add_custom_command(
  OUTPUT ${tflite_folder}/schema_generated.h
  COMMAND flatbuffers::flatc --cpp --scoped-enums -o ${tflite_folder} ${CMAKE_CURRENT_SOURCE_DIR}/tflite/schema.fbs
  DEPENDS tflite/schema.fbs)
target_sources(ingot_import PRIVATE ${tflite_folder}/schema_generated.h)
