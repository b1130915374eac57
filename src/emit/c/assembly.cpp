// The first step multiplies without accumulating, which saves clearing the sums. The others are unrolled, and
// the first pass enters that loop part of the way in. They are written out by a macro, since with .rept gcc
// would misjudge how far away its literals are. No more than 13 registers are used, so a frame pointer can
// stay.
#include "emit/c/assembly.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

namespace ingot::emit::c {
namespace {

using ir::DotLoop;
using Lines = std::vector<std::string>;

bool is_helium(const DotLoop& loop) { return loop.totals.front().type().is_vector(); }

bool has_branch(const DotLoop& loop) { return loop.steps - 1 > loop.unroll; }
bool has_spare_register(const DotLoop& loop) { return is_helium(loop) || loop.rows == 1; }

class Smlad {
 public:
  explicit Smlad(const DotLoop& loop)
      : loop_(loop),
        channels_(std::ssize(loop.totals) / loop.rows),
        unpacks_(size_of(loop.weights.dtype()) == 1) {
    // A load of several registers fills them in ascending order.
    const Lines spare = {"r6", "r8", "r10", "r11", "r12", "lr"};
    const int64_t weights = unpacks_ ? channels_ / 2 + 1 : channels_;
    const int64_t terms = std::max<int64_t>(loop.rows, 2);
    terms_.assign(spare.end() - weights - terms, spare.end() - weights);
    weights_.assign(spare.end() - weights, spare.end());
  }

  Lines clobbers() const {
    Lines all = terms_;
    all.insert(all.end(), weights_.begin(), weights_.end());
    return all;
  }

  Lines step(bool is_first) {
    lines_.clear();
    if (size_of(loop_.terms.front().dtype()) == 1) {
      const char* widen = is_signed(loop_.terms.front().dtype()) ? "sxtb16" : "uxtb16";
      load("x0", std::span(terms_).first(1));
      lines_.push_back(fmt::format("{} {}, {}, ror #8", widen, terms_[1], terms_[0]));
      lines_.push_back(fmt::format("{0} {1}, {1}", widen, terms_[0]));
    } else if (loop_.rows == 1) {
      load("x0", terms_);
    }
    if (loop_.paired) load("w", weights_);
    for (const int half : {0, 1}) {
      if (!loop_.paired) load("w", std::span(weights_).first(unpacks_ ? channels_ / 2 : channels_));
      if (loop_.rows > 1) load("x0", terms_);
      for (int64_t pair = 0; pair < channels_ / 2; ++pair) add_pair(half, pair, is_first && half == 0);
    }
    return lines_;
  }

 private:
  void load(std::string_view pointer, std::span<const std::string> registers) {
    lines_.push_back(registers.size() == 1
                         ? fmt::format("ldr {}, [%[{}]], #4", registers[0], pointer)
                         : fmt::format("ldm %[{}]!, {{{}}}", pointer, fmt::join(registers, ", ")));
  }

  void add_pair(int half, int64_t pair, bool starts) {
    const auto multiply = [&](const std::string& weights, int64_t channel) {
      for (int64_t row = 0; row < loop_.rows; ++row) {
        const std::string total = fmt::format("%[t{}]", row * channels_ + channel);
        lines_.push_back(fmt::format("{} {}, {}, {}{}", starts ? "smuad" : "smlad", total,
                                     terms_[loop_.rows == 1 ? half : row], weights,
                                     starts ? "" : ", " + total));
      }
    };
    if (!loop_.paired && !unpacks_) {
      multiply(weights_[2 * pair + 1], 2 * pair + 1);
      return multiply(weights_[2 * pair], 2 * pair);
    }
    const std::string& word = weights_[loop_.paired ? half * channels_ / 2 + pair : pair];
    if (unpacks_) lines_.push_back(fmt::format("sxtb16 {}, {}, ror #8", weights_.back(), word));
    multiply(unpacks_ ? weights_.back() : word, 2 * pair + 1);
    lines_.push_back(fmt::format("sxtb16 {0}, {0}", word));
    multiply(word, 2 * pair);
  }

  const DotLoop& loop_;
  int64_t channels_;
  bool unpacks_;
  Lines terms_;
  Lines weights_;
  Lines lines_;
};

/// Its sums must be in even registers.
constexpr std::array<std::string_view, 8> kEven = {"r0", "r2", "r4", "r6", "r8", "r10", "r12", "lr"};

/// Loads and multiplications alternate, so that a core overlaps them.
Lines vmladava_step(const DotLoop& loop, bool is_first) {
  const int bits = 8 * size_of(loop.terms.front().dtype());
  const bool widens = 8 * size_of(loop.weights.dtype()) < bits;
  Lines lines;
  for (int channel = 0; channel < 4; ++channel) {
    lines.emplace_back(widens ? "vldrb.s16 q2, [%[w]], #8" : "vldrb.8 q2, [%[w]], #16");
    for (int row = 0; row < loop.rows; ++row) {
      if (channel == 0) lines.push_back(fmt::format("vldrb.8 q{0}, [%[x{0}]], #16", row));
      lines.push_back(
          fmt::format("vmladav{}.s{} {}, q{}, q2", is_first ? "" : "a", bits, kEven[4 * row + channel], row));
    }
  }
  return lines;
}

Lines step_of(const DotLoop& loop, bool is_first) {
  return is_helium(loop) ? vmladava_step(loop, is_first) : Smlad(loop).step(is_first);
}

std::string quoted(const std::string& instruction) { return fmt::format(R"("{}\n")", instruction); }

/// String literals, and the macro STEP.
Lines instructions_of(const DotLoop& loop) {
  Lines code;
  const auto add = [&](const std::string& instruction) { code.push_back(quoted(instruction)); };
  const auto repeat = [&](int64_t times) {
    if (times > 0) code.push_back(fmt::to_string(fmt::join(Lines(times, "STEP"), " ")));
  };
  const bool stacks_end = has_branch(loop) && !has_spare_register(loop);
  if (stacks_end) add("push {lr}");
  std::ranges::for_each(step_of(loop, true), add);
  const int64_t rest = loop.steps - 1;
  if (!has_branch(loop)) {
    repeat(rest);
  } else {
    const int64_t passes = (rest + loop.unroll - 1) / loop.unroll;
    const int64_t each = (rest + passes - 1) / passes;
    const int64_t skipped = each * passes - rest;
    if (skipped > 0) add("b 2f");
    add("1:");
    repeat(skipped);
    if (skipped > 0) add("2:");
    repeat(each - skipped);
    if (stacks_end) add("ldr lr, [sp]");
    add("cmp %[x0], %[end]");
    add("bne 1b");
    if (stacks_end) add("add sp, #4");
  }
  for (int row = 0; is_helium(loop) && row < loop.rows; ++row) {
    for (const int lane : {0, 1}) {
      add(fmt::format("vmov %q[t{0}][{1}], %q[t{0}][{2}], {3}, {4}", row, lane + 2, lane,
                      kEven[4 * row + lane], kEven[4 * row + lane + 2]));
    }
  }
  return code;
}

}  // namespace

Lines spell_dot_loop(const DotLoop& loop, const std::function<std::string(const ir::Expr&)>& name_of) {
  Lines clobbers = is_helium(loop) ? Lines{"q0", "q1", "q2"} : Smlad(loop).clobbers();
  if (is_helium(loop)) clobbers.insert(clobbers.end(), kEven.begin(), kEven.begin() + 4 * loop.rows);
  Lines unused = {"r9", "r6", "r5", "r4", "r3", "r2", "r1", "r0"};
  std::erase_if(unused, [&](const std::string& name) { return std::ranges::count(clobbers, name) > 0; });

  // Compilers give up on finding so many registers themselves.
  Lines lines = {"{"};
  Lines copies;
  const auto pin = [&](const std::string& name, const std::string& constraint, const ir::Expr& variable) {
    const std::string original = name_of(variable);
    if (variable.type().is_vector()) return fmt::format(R"([{}] "=w"({}))", name, original);
    lines.push_back(fmt::format(R"(  register __typeof__({}) pinned_{} __asm__("{}"){};)", original, name,
                                unused.back(), constraint[0] == '=' ? "" : " = " + original));
    unused.pop_back();
    copies.push_back(fmt::format("  {} = pinned_{};", original, name));
    return fmt::format(R"([{0}] "{1}"(pinned_{0}))", name, constraint);
  };
  Lines totals;
  for (const ir::Expr& total : loop.totals)
    totals.push_back(pin(fmt::format("t{}", totals.size()), "=&r", total));
  Lines pointers = {pin("w", "+&r", loop.weights)};
  for (const ir::Expr& terms : loop.terms)
    pointers.push_back(pin(fmt::format("x{}", pointers.size() - 1), "+&r", terms));
  if (has_branch(loop)) {
    if (!has_spare_register(loop)) unused = {"lr"};
    std::erase(clobbers, unused.back());
    pointers.push_back(pin("end", "+&r", loop.end));
    copies.pop_back();
  }

  if (loop.steps > 1) {
    lines.emplace_back("  #define STEP");
    for (const std::string& instruction : step_of(loop, false)) {
      lines.back() += " \\";
      lines.push_back("      " + quoted(instruction));
    }
  }
  lines.emplace_back("  __asm__(");
  for (const std::string& line : instructions_of(loop)) lines.push_back("      " + line);
  for (size_t first = 0; first < totals.size(); first += 3) {
    const auto some = std::span(totals).subspan(first, std::min<size_t>(totals.size() - first, 3));
    lines.push_back(fmt::format("      {} {},", first == 0 ? ':' : ' ', fmt::join(some, ", ")));
  }
  lines.push_back(fmt::format("        {}", fmt::join(pointers, ", ")));
  lines.emplace_back("      :");
  lines.push_back(fmt::format(R"(      : "{}", "cc", "memory");)", fmt::join(clobbers, R"(", ")")));
  if (loop.steps > 1) lines.emplace_back("  #undef STEP");
  lines.insert(lines.end(), copies.begin(), copies.end());
  lines.emplace_back("}");
  return lines;
}

}  // namespace ingot::emit::c
