ingot_library(import PUBLIC ingot_ops protobuf::libprotobuf-lite)
