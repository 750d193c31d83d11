flatir_library(sim
  PUBLIC_HEADERS launch_ptx.h simulator.h
  SOURCES
    chips.cc explain.cc launch_ptx.cc simulator.cc
    check/annotations.cc check/bystanders.cc check/checker.cc check/clock.cc check/conflict.cc
    check/flags.cc check/fresh_memory.cc check/ledger.cc check/order.cc check/overlap.cc
    check/phases.cc check/protocols.cc check/rules.cc check/timeline.cc check/undefined.cc
    check/undefined_flow.cc
    driver/attributes.cc driver/copies.cc driver/device.cc driver/errors.cc driver/launch.cc
    driver/memory.cc driver/modules.cc driver/streams.cc driver/table.cc driver/tensor_map.cc
    isa/annotation.cc isa/arithmetic.cc isa/assemble.cc isa/assembly.cc isa/async_store.cc
    isa/barrier.cc isa/bitwise.cc isa/bulk_copy.cc isa/collective.cc isa/collector.cc
    isa/comparison.cc isa/control.cc isa/conversion.cc isa/copy.cc isa/copy_plan.cc isa/dataflow.cc
    isa/decoder.cc isa/fence.cc isa/floating.cc isa/flow.cc isa/fragments.cc isa/initial_value.cc
    isa/inliner.cc isa/launch_control.cc isa/matrix.cc isa/matrix_transfer.cc isa/mbarrier.cc
    isa/memory.cc isa/mma.cc isa/nibble.cc isa/print_format.cc isa/reduction.cc isa/requirements.cc
    isa/special_registers.cc isa/system_call.cc isa/tcgen05.cc isa/tcgen05_copy.cc
    isa/tcgen05_descriptors.cc isa/tcgen05_mma.cc isa/tensor_memory.cc isa/tensormap.cc isa/wgmma.cc
    isa/wmma.cc isa/wmma_transfer.cc
    libraries/session.cc
    machine/access.cc machine/aligned_products.cc machine/cluster.cc machine/exact_products.cc
    machine/fp8_emulation.cc machine/global_memory.cc machine/launch.cc machine/queue.cc
    machine/report.cc machine/tensor_core.cc machine/tensor_map.cc machine/warp.cc
    ptx/parser.cc
  PUBLIC flatir::support
  PRIVATE flatir::cuda_headers Threads::Threads)

# Unoptimised, the simulator is too slow to run the tests of a debug build.
# The other options let loops over lanes be vectorized and unrolled, and change no result.
target_compile_options(flatir_sim PRIVATE -O2 -fopenmp-simd -fno-math-errno -fno-trapping-math
  $<$<CXX_COMPILER_ID:GNU>:-fpeel-loops>)

add_subdirectory(libraries)

flatir_tests(sim
  SOURCES tests/bare.cc tests/harness.cc tests/rig.cc
    tests/checker_test.cc tests/clock_test.cc tests/cluster_test.cc tests/tma_test.cc
    tests/driver_test.cc tests/gemm_test.cc tests/hazard_test.cc tests/instruction_test.cc
    tests/mma_test.cc tests/records_test.cc tests/target_test.cc tests/tcgen05_test.cc
    tests/call_test.cc tests/groups_test.cc tests/system_call_test.cc tests/tensor_core_test.cc tests/wmma_test.cc
  LIBRARIES flatir_workloads flatir::cuda_headers)

if(FLATIR_TESTS)
  add_subdirectory(tests/model)
endif()
