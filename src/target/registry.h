// The one table of targets, executors, runtimes and pass options. Flags, validation, help and `ingot list`
// are all made from it.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace ingot::target {

enum class Category : uint8_t { Target, Executor, Runtime, Pass };

/// "target", "executor", "runtime" or "pass"
std::string_view name_of(Category category);

using Value = std::variant<bool, int64_t, std::string, std::vector<std::string>>;

/// "bool", "int", "string" or "list"
std::string_view type_name(const Value& value);
/// As a user would write it.
std::string to_string(const Value& value);

struct Option {
  std::string name;
  Value default_value;  ///< which also gives the type
  std::string help;
  std::vector<std::string> choices;                       ///< of a string; empty allows any
  int64_t minimum = std::numeric_limits<int64_t>::min();  ///< of an integer
  bool has_effect = true;                                 ///< if not, it is there for TVM's command lines
};

/// One target, executor or runtime. The passes together are one more.
struct Kind {
  Category category = Category::Target;
  std::string name;
  std::string help;
  std::vector<Option> options;

  /// "target-llvm-mcpu"
  std::string flag(const Option& option) const;
};

const std::vector<Kind>& registry();

/// Throws UserError, with the nearest thing that works, if there is no such kind.
const Kind& find_kind(Category category, std::string_view name);
const Kind& pass_kind();
/// Throws the same error if `flag`, such as "target-cuda-arch", is for a kind that TVM has and ingot lacks.
void refuse_flag_of_absent_kind(std::string_view flag);

/// A kind, with a value for each of its options.
class Options {
 public:
  explicit Options(const Kind& kind);

  const Kind& kind() const { return *kind_; }
  /// Throws UserError for an unknown name, or for text that is not a value of the option.
  void set(const std::string& name, std::string_view text);

  bool is_given(const std::string& name) const { return given_.contains(name); }
  const Value& value(const std::string& name) const { return values_.at(name); }
  template <class Type>
  const Type& get(const std::string& name) const {
    return std::get<Type>(value(name));
  }

 private:
  const Kind* kind_;
  std::map<std::string, Value> values_;
  std::set<std::string> given_;
};

}  // namespace ingot::target
