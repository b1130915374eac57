// Pack and Unpack. Codes are digits of a group's number, and the groups' numbers lie end to end in a stream
// of bits, the least significant first, which is cut into words.
#include <bit>

#include "import/onnx/operators.h"
#include "ops/elementwise.h"
#include "ops/movement.h"

namespace ingot::import::onnx {
namespace {

struct Grouping {
  int64_t radix = 0;
  Tensor place_values;  ///< uint64, one for each digit of a group
  int width = 0;        ///< of a group's number, in bits

  const Expr& size() const { return place_values.dim(0); }
};

Grouping grouping_of(Node& node) {
  const bool by_bits = node.has("bits");
  const int64_t radix =
      by_bits ? int64_t{1} << std::clamp<int64_t>(node.integer("bits"), 0, 9) : node.integer("radix");
  const int64_t size = by_bits ? 1 : node.integer("group_size");
  if (radix < 2 || radix > 256 || size < 1)
    refuse("a code needs 2 to 256 values, and a group at least one code");
  std::vector<Expr> place_values;
  int64_t power = 1;
  while (std::ssize(place_values) < size) {
    place_values.emplace_back(power);
    if (__builtin_mul_overflow(power, radix, &power)) refuse("a group does not fit in 63 bits");
  }
  return {radix, node.graph().from_elements(DType::U64, {size}, place_values),
          static_cast<int>(std::bit_width(static_cast<uint64_t>(power - 1)))};
}

int bits_in(DType word) {
  if (word != DType::U8 && word != DType::U32)
    refuse("the words are {}, but must be uint8 or uint32", name_of(word));
  return 8 * ir::size_of(word);
}

/// Cuts each row's stream of fields, which are `from` bits wide, into `count` that are `to` bits wide.
Tensor recut(const Tensor& fields, int from, int to, const Expr& count) {
  const auto wide = [](const Expr& x) { return ir::cast(DType::U64, x); };
  const int overlapping = (to + from - 2) / from + 1;
  return fields.graph().reduce(
      {fields.dim(0), count}, ir::Op::Add, {overlapping}, [&](const Indices& i, const Indices& r) {
        const Expr field =
            wide(fields.padded({i[0], i[1] * to / from + r[0]}, ir::int_const(fields.dtype(), 0)));
        const Expr shift = r[0] * from - i[1] * to % from;
        return (field >> wide(max(-shift, 0)) << wide(clamp(shift, 0, to))) &
               static_cast<int64_t>((uint64_t{1} << to) - 1);
      });
}

Tensor pack(Node& node) {
  const Tensor x = node.whole(0);
  const int axis = node.axis(x.rank(), -1);
  const DType word = node.has("output_type") ? node.dtype("output_type") : DType::U8;
  const Grouping grouping = grouping_of(node);
  const Tensor codes = ops::as_rows(ops::cast(DType::U64, x), axis);
  const Shape shape = {codes.dim(0), ceil_div(codes.dim(1), grouping.size())};
  const Tensor groups =
      node.graph().reduce(shape, ir::Op::Add, {grouping.size()}, [&](const Indices& i, const Indices& r) {
        return codes.padded({i[0], i[1] * grouping.size() + r[0]}, ir::int_const(DType::U64, 0)) *
               grouping.place_values(r);
      });
  const Tensor words =
      recut(groups, grouping.width, bits_in(word), ceil_div(shape[1] * grouping.width, bits_in(word)));
  return ops::from_rows(ops::cast(word, words), x.shape(), axis);
}

Tensor unpack(Node& node) {
  const Tensor x = node.whole(0);
  const int axis = node.axis(x.rank(), -1);
  const Grouping grouping = grouping_of(node);
  const Expr capacity = x.dim(axis) * bits_in(x.dtype()) / grouping.width * grouping.size();
  const Expr count = ops::to_size(node.graph(), node.traced_scalar(1),
                                  {0, std::min(capacity.bounds().max, ops::kMaxDimension)});
  const Expr group_count = ceil_div(count, grouping.size());
  ops::require(node.graph(), equal(ceil_div(group_count * grouping.width, bits_in(x.dtype())), x.dim(axis)),
               "the count of codes does not fit that of the words");
  const Tensor groups = recut(ops::as_rows(x, axis), bits_in(x.dtype()), grouping.width, group_count);
  const Tensor codes = node.graph().compute({groups.dim(0), count}, [&](const Indices& i) {
    const Expr group = groups({i[0], i[1] / grouping.size()});
    return ir::cast(DType::U8, group / grouping.place_values({i[1] % grouping.size()}) % grouping.radix);
  });
  return ops::from_rows(codes, x.shape(), axis);
}

}  // namespace

OperatorTable packing_operators() { return {{"Pack", pack}, {"Unpack", unpack}}; }

}  // namespace ingot::import::onnx
