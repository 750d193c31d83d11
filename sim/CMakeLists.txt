set(executing
  check/checker.cc check/ledger.cc check/order.cc
  isa/arithmetic.cc isa/barrier.cc isa/bitwise.cc isa/bulk_copy.cc isa/collective.cc
  isa/comparison.cc isa/control.cc isa/conversion.cc isa/copy.cc isa/floating.cc isa/matrix.cc
  isa/mbarrier.cc isa/memory.cc isa/mma.cc isa/reduction.cc isa/tcgen05.cc isa/tensor_memory.cc
  isa/wgmma.cc
  machine/access.cc machine/cluster.cc machine/queue.cc machine/tensor_core.cc machine/warp.cc)

flatir_library(sim
  SOURCES ${executing}
    driver.cc driver_launch.cc driver_tensor_map.cc launch_ptx.cc simulator.cc
    isa/assemble.cc isa/assembly.cc isa/decoder.cc isa/flow.cc
    machine/global_memory.cc machine/launch.cc machine/report.cc
    ptx/parser.cc
  PUBLIC flatir::support
  PRIVATE flatir::cuda_headers Threads::Threads)

# Unoptimised, the simulator is too slow to run the tests of a debug build.
set_source_files_properties(${executing} PROPERTIES COMPILE_OPTIONS "-O2;-fno-math-errno")
