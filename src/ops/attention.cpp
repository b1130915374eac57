#include "ops/attention.h"

#include "ops/elementwise.h"
#include "ops/movement.h"

namespace ingot::ops {

Tensor split_heads(const Tensor& x, int64_t heads) {
  require_rank(x, 3, "an operand");
  if (heads < 1) refuse("the number of heads is {}, but must be positive", heads);
  return transpose(reshape(x, {x.dim(0), x.dim(1), heads, x.dim(2) / heads}), {0, 2, 1, 3});
}

Tensor merge_heads(const Tensor& x) {
  return reshape(transpose(x, {0, 2, 1, 3}), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

Tensor repeat_heads(const Tensor& x, const Expr& heads) {
  if (x.dim(1) == heads) return x;
  require(x.graph(), (x.dim(1) > 0) & equal(heads % x.dim(1), 0),
          "the number of query heads is not a multiple of that of key and value heads");
  return x.graph().compute(replaced(x.shape(), 1, heads),
                           [&](const Indices& i) { return x(replaced(i, 1, i[1] / (heads / x.dim(1)))); });
}

Tensor rotate_pairs(const Tensor& x, const Tensor& cosines, const Tensor& sines, bool interleaved) {
  require_same_type({x, cosines, sines});
  require_rank(cosines, 3, "the table of cosines");
  const Expr pairs = fixed(cosines.dim(2), "the number of rotated features");
  require(x.graph(), (pairs > 0) & (2 * pairs <= x.dim(3)), "the table of cosines does not fit the features");
  const Tensor cosine = broadcast_to(cosines, {x.dim(0), x.dim(2), pairs});
  const Tensor sine = broadcast_to(sines, cosine.shape());
  const Tensor rotated = x.graph().compute(replaced(x.shape(), 3, 2 * pairs), [&](const Indices& i) {
    const Indices angle = {i[0], i[2], interleaved ? i[3] / 2 : i[3] % pairs};
    const Expr member = interleaved ? i[3] % 2 : i[3] / pairs;
    const Expr partner = x(replaced(i, 3, i[3] + (1 - 2 * member) * (interleaved ? 1 : pairs)));
    return x(i) * cosine(angle) + select(equal(member, 0), -partner, partner) * sine(angle);
  });
  return concat({rotated, slice(x, 3, 2 * pairs, x.dim(3))}, 3);
}

}  // namespace ingot::ops
