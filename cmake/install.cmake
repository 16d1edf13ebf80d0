# What `make install` puts under its prefix, and a wheel under its environment's.
set(prefix .)
set(library_folder lib)
if(SKBUILD)
  set(prefix ${SKBUILD_DATA_DIR})
  # `pip install --target` drops a wheel's lib/.
  set(library_folder libexec/ringside)
  set_source_files_properties(src/supervisor/setup.c PROPERTIES
    COMPILE_DEFINITIONS RS_LIBRARY_FOLDER="${library_folder}")
  install(TARGETS ringside RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
  install(TARGETS arrow LIBRARY DESTINATION ringside)
  # A wheel holds no links, and a copy would be a second recorder; linkers read this instead.
  set(link_name ${PROJECT_BINARY_DIR}/libringside.so)
  file(WRITE ${link_name} "INPUT(libnccl-profiler-ringside.so)\n")
else()
  install(TARGETS ringside RUNTIME DESTINATION bin)
  set(link_name ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libringside.so)
endif()

install(TARGETS recorder interposer LIBRARY DESTINATION ${prefix}/${library_folder})
install(FILES ${link_name} DESTINATION ${prefix}/${library_folder})
install(DIRECTORY ${probe_home} ${platform_folders} DESTINATION ${prefix}/${library_folder} PATTERN __pycache__ EXCLUDE)
install(DIRECTORY include/ringside DESTINATION ${prefix}/include)

# The program prints these from its own tables.
function(print_into path)
  set(file ${PROJECT_BINARY_DIR}/share/${path})
  get_filename_component(folder ${file} DIRECTORY)
  add_custom_command(TARGET ringside POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
    COMMAND ringside ${ARGN} > ${file})
endfunction()

if(NOT CMAKE_CROSSCOMPILING AND NOT RINGSIDE_SANITIZE)
  print_into(man/man1/ringside.1 man)
  print_into(bash-completion/completions/ringside completion bash)
  print_into(zsh/site-functions/_ringside completion zsh)
  print_into(fish/vendor_completions.d/ringside.fish completion fish)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/share DESTINATION ${prefix})
endif()
