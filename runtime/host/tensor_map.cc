// A host function's own call of the driver's encoder. It only fills in the options, because the
// tensor may not be on the device yet.

#include <flatir/ir/host/tensor_maps.h>
#include <flatir/ir/operators/cuda.h>
#include <flatir/runtime/host/interpreter.h>

namespace flatir::runtime {

Result<Datum> Frame::encode_tensor_map(ir::Call call) {
  const ir::MapEncoding encoding = TRY(ir::MapEncoding::of(call));
  const auto map = std::get<std::shared_ptr<TensorMap>>(TRY(evaluate(encoding.map)));
  const auto data = std::get<Pointer>(TRY(evaluate(encoding.data)));

  const auto [swizzle, atom] = ir::kMapSwizzles.at(encoding.swizzle);
  TensorMapOptions options{.swizzle = swizzle,
                           .swizzle_atom = atom,
                           .type = encoding.element < 0
                                       ? ir::map_type_of(encoding.dtype)
                                       : std::string(ir::kMapElements.at(encoding.element).name),
                           .fills_with_nan = encoding.oob_fill != 0,
                           .interleave = ir::kMapInterleaves.at(encoding.interleave),
                           .l2_promotion = ir::kMapPromotions.at(encoding.l2_promotion)};
  for (const auto& [list, innermost_first] : {std::pair(&options.shape, &encoding.extents),
                                              {&options.strides, &encoding.strides},
                                              {&options.box, &encoding.box},
                                              {&options.steps, &encoding.steps}}) {
    for (const ir::Expr number : *innermost_first)
      list->insert(list->begin(), TRY(integer(number)));
  }
  // The map may reach anything from its start to the end of that memory.
  const std::int64_t bytes = data.memory->size - data.offset;
  *map = {{.data = data, .dtype = ir::uint8, .shape = {bytes}, .bytes = bytes}, std::move(options)};
  return Datum(Fields());
}

}  // namespace flatir::runtime
