# ingot_library(<folder> [PUBLIC libraries...] [PRIVATE libraries...])
# Builds every source under the current folder, but main.cpp, into the static library ingot_<folder>.
function(ingot_library folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "PUBLIC;PRIVATE")
  set(library ingot_${folder})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  file(GLOB_RECURSE schemas CONFIGURE_DEPENDS *.proto)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  if(NOT sources)
    add_library(${library} INTERFACE)
    target_include_directories(${library} INTERFACE ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(${library} INTERFACE ${arg_PUBLIC})
    return()
  endif()

  add_library(${library} STATIC ${sources})
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR PARENT_PATH root)
  target_include_directories(${library} PUBLIC ${root} ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${library} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})

  # src/a/b.proto is included as "a/b.pb.h".
  set(generated ${PROJECT_BINARY_DIR}/generated)
  foreach(schema IN LISTS schemas)
    file(RELATIVE_PATH stem ${root} ${schema})
    cmake_path(REMOVE_EXTENSION stem LAST_ONLY)
    file(MAKE_DIRECTORY ${generated})
    add_custom_command(
      OUTPUT ${generated}/${stem}.pb.cc ${generated}/${stem}.pb.h
      COMMAND protobuf::protoc --proto_path=${root} --cpp_out=${generated} ${schema}
      DEPENDS ${schema})
    target_sources(${library} PRIVATE ${generated}/${stem}.pb.cc)
    target_include_directories(${library} SYSTEM PUBLIC ${generated})
  endforeach()
endfunction()

# ingot_embed(<library> <function> <folder>)
# Defines `ingot::Files ingot::<function>()`, which gives the text of each file under the folder by its path.
function(ingot_embed library function folder)
  file(GLOB_RECURSE paths CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/*)
  list(FILTER paths EXCLUDE REGEX "(^|/)\\.")
  set(rows "")
  foreach(path IN LISTS paths)
    file(READ ${folder}/${path} text)
    string(APPEND rows "{\"${path}\", R\"ingot(${text})ingot\"},\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/${path})
  endforeach()
  set(source ${PROJECT_BINARY_DIR}/generated/${function}.cpp)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT
       "#include \"support/files.h\"\nnamespace ingot {\nFiles @function@() { return {\n@rows@}; }\n}\n")
  target_sources(${library} PRIVATE ${source})
endfunction()
