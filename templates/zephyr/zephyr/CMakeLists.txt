if(CONFIG_INGOT_MODELS)
  set(models ${ZEPHYR_CURRENT_MODULE_DIR}/models)
  set(sources
  {{SOURCES}})
  list(TRANSFORM sources PREPEND ${models}/)
  zephyr_library_named(ingot_models)
  zephyr_library_sources(${sources})
  zephyr_include_directories(${models})
endif()
