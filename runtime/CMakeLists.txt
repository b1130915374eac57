ingot_library(runtime PUBLIC Threads::Threads PRIVATE ${CMAKE_DL_LIBS})

# ingot carries these as text, and they are built with users' models. This target is for clang-tidy.
file(GLOB_RECURSE c_sources CONFIGURE_DEPENDS *.c)
add_library(c_sources OBJECT EXCLUDE_FROM_ALL ${c_sources})
target_include_directories(c_sources PRIVATE crt/runtime/include)
target_compile_definitions(c_sources PRIVATE SAMPLES=1 NUMBER=1 OVERWRITES_INPUTS=0)
