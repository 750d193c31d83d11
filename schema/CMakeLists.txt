set(root ${PROJECT_BINARY_DIR}/include/schema)
set(schemas ${CMAKE_CURRENT_SOURCE_DIR}/tree.fbs ${CMAKE_CURRENT_SOURCE_DIR}/module.fbs)
set(headers ${root}/flatir/schema/tree_generated.h ${root}/flatir/schema/module_generated.h)
file(MAKE_DIRECTORY ${root}/flatir/schema)

# --reflect-names gives ir/ the name and type of every field.
add_custom_command(OUTPUT ${headers} DEPENDS ${schemas}
  COMMAND flatbuffers::flatc --cpp --scoped-enums --reflect-names -o ${root}/flatir/schema ${schemas})

add_library(flatir_schema INTERFACE ${headers})
add_library(flatir::schema ALIAS flatir_schema)
target_include_directories(flatir_schema SYSTEM INTERFACE $<BUILD_INTERFACE:${root}>)
target_link_libraries(flatir_schema INTERFACE flatir::flatbuffers)
