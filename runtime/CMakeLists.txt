ingot_library(runtime PUBLIC Threads::Threads PRIVATE ${CMAKE_DL_LIBS})
