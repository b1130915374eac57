// The first step multiplies without accumulating, which saves clearing the sums. The others are unrolled by
// the assembler's .rept, and the first pass enters that loop part of the way in. No more than 13 registers
// are used, so a frame pointer can stay.
#include "emit/c/assembly.h"

#include <fmt/format.h>

#include <array>
#include <span>

namespace ingot::emit::c {
namespace {

using ir::DotLoop;
using Lines = std::vector<std::string>;

bool is_helium(const DotLoop& loop) { return loop.totals.front().type().is_vector(); }

class Smlad {
 public:
  explicit Smlad(const DotLoop& loop)
      : loop_(loop),
        channels_(std::ssize(loop.totals) / loop.rows),
        unpacks_(size_of(loop.weights.dtype()) == 1) {
    // A load of several registers fills them in ascending order.
    const Lines spare = {"r4", "r5", "r6", "r8", "r10", "r11", "r12", "lr"};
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

void repeat(Lines& lines, const Lines& step, int64_t times) {
  if (times == 0) return;
  lines.push_back(fmt::format(".rept {}", times));
  for (const std::string& line : step) lines.push_back("  " + line);
  lines.emplace_back(".endr");
}

}  // namespace

Lines spell_dot_loop(const DotLoop& loop, const std::function<std::string(const ir::Expr&)>& name_of) {
  Lines code;
  Lines step;
  Lines clobbers;
  if (is_helium(loop)) {
    code = vmladava_step(loop, true);
    step = vmladava_step(loop, false);
    clobbers.assign(kEven.begin(), kEven.begin() + 4 * loop.rows);
    clobbers.insert(clobbers.end(), {"q0", "q1", "q2"});
  } else {
    Smlad smlad(loop);
    code = smlad.step(true);
    step = smlad.step(false);
    clobbers = smlad.clobbers();
  }

  const int64_t rest = loop.steps - 1;
  const int64_t passes = (rest + loop.unroll - 1) / loop.unroll;
  std::string inputs;
  if (passes <= 1) {
    repeat(code, step, rest);
  } else {
    const int64_t each = (rest + passes - 1) / passes;
    const int64_t skipped = each * passes - rest;
    const bool has_spare_register = is_helium(loop) || loop.rows == 1;
    inputs = fmt::format(R"([end] "{}"({}))", has_spare_register ? 'r' : 'm', name_of(loop.end));
    if (skipped > 0) code.emplace_back("b 2f");
    code.emplace_back("1:");
    repeat(code, step, skipped);
    if (skipped > 0) code.emplace_back("2:");
    repeat(code, step, each - skipped);
    if (!has_spare_register) code.emplace_back("ldr lr, %[end]");
    code.insert(code.end(), {has_spare_register ? "cmp %[x0], %[end]" : "cmp %[x0], lr", "bne 1b"});
  }

  Lines totals;
  for (size_t i = 0; i < loop.totals.size(); ++i) {
    totals.push_back(
        fmt::format(R"([t{}] "{}"({}))", i, is_helium(loop) ? "=w" : "=&r", name_of(loop.totals[i])));
    for (int lane = 0; is_helium(loop) && lane < 2; ++lane) {
      code.push_back(fmt::format("vmov %q[t{0}][{1}], %q[t{0}][{2}], {3}, {4}", i, lane + 2, lane,
                                 kEven[4 * i + lane], kEven[4 * i + lane + 2]));
    }
  }
  // A load that widens takes only a low register.
  const bool is_low = is_helium(loop) && loop.weights.dtype() != loop.terms.front().dtype();
  Lines pointers = {fmt::format(R"([w] "+&{}"({}))", is_low ? 'l' : 'r', name_of(loop.weights))};
  for (size_t i = 0; i < loop.terms.size(); ++i)
    pointers.push_back(fmt::format(R"([x{}] "+&r"({}))", i, name_of(loop.terms[i])));

  Lines lines = {"__asm__("};
  for (const std::string& line : code) lines.push_back(fmt::format(R"(    "{}\n")", line));
  lines.push_back(fmt::format("    : {},", fmt::join(totals, ", ")));
  lines.push_back(fmt::format("      {}", fmt::join(pointers, ", ")));
  lines.push_back("    : " + inputs);
  lines.push_back(fmt::format(R"(    : "{}", "cc", "memory");)", fmt::join(clobbers, R"(", ")")));
  return lines;
}

}  // namespace ingot::emit::c
