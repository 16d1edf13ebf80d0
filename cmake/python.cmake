# The Python package. build/python holds a working copy, and a wheel gets the same.
set(package_home ${PROJECT_BINARY_DIR}/python/ringside)
add_library(arrow MODULE python/arrow/batch.c python/arrow/operations.c)
set_target_properties(arrow PROPERTIES
  OUTPUT_NAME ringside-arrow LIBRARY_OUTPUT_DIRECTORY ${package_home})

file(GLOB package_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     python/ringside/*.py python/ringside/py.typed)
foreach(source ${package_files})
  configure_file(${source} ${source} COPYONLY)
endforeach()
