# A libFuzzer target for each reader of untrusted bytes; see `./x fuzz`. In any other build the same
# targets only replay their corpus.

add_library(flatir_fuzz_checks OBJECT checks.cc)
flatir_compile_options(flatir_fuzz_checks)
target_link_libraries(flatir_fuzz_checks PUBLIC flatir::passes flatir::codegen)

if(FLATIR_LIBFUZZER)
  add_library(flatir_fuzz_main INTERFACE)
  target_link_options(flatir_fuzz_main INTERFACE -fsanitize=fuzzer)
else()
  add_library(flatir_fuzz_main OBJECT replay.cc)
  flatir_compile_options(flatir_fuzz_main)
  target_link_libraries(flatir_fuzz_main PUBLIC flatir::support)
endif()

function(flatir_fuzz_reader name)
  flatir_program(fuzz_${name} SOURCES ${name}.cc LIBRARIES flatir_fuzz_main ${ARGN})
  if(NOT FLATIR_LIBFUZZER)
    add_test(NAME corpus_${name} COMMAND fuzz_${name} ${CMAKE_CURRENT_SOURCE_DIR}/corpus/${name})
  endif()
endfunction()

flatir_fuzz_reader(module flatir_fuzz_checks)
flatir_fuzz_reader(script flatir_fuzz_checks)
flatir_fuzz_reader(image flatir_images)
flatir_fuzz_reader(npy flatir::support)
flatir_fuzz_reader(ptx flatir::sim)
target_sources(fuzz_ptx PRIVATE ptx_mutator.cc)
