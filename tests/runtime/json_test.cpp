#include "runtime/json.h"

#include "fixtures/errors.h"
#include "runtime/runtime.h"

namespace ingot::runtime {
namespace {

TEST(Json, ReadsValues) {
  const Json json = Json::parse(R"( {"a": [9007199254740993, -1.5e2, true, null, {}],
                                     "b": " \"\\\n\u00e9\u20ac\ud83d\ude00é"} )");
  ASSERT_EQ(json["a"].array().size(), 5);
  EXPECT_EQ(json["a"].array()[0].integer(), 9007199254740993);
  EXPECT_EQ(json["a"].array()[1].number(), -150);
  EXPECT_EQ(json["b"].string(), " \"\\\né€😀é");
  EXPECT_ERROR(Error, json["c"], "'c' is missing");
  EXPECT_ERROR(Error, json["b"].integer(), "'b' is not a number");
  EXPECT_ERROR(Error, json["a"].array()[1].integer(), "not a 64-bit integer");
}

TEST(Json, RefusesMalformedText) {
  for (const char* text : {"", "[1,]", "[1 2]", "[,1]", "{1:2}", "{\"a\" 1}", "\"open", "1 2", "1-2", "nul",
                           R"("\x")", R"("\u12")", R"("\ud83d")", R"("\ude00\ude00")"}) {
    EXPECT_ERROR(Error, Json::parse(text), "malformed JSON") << text;
  }
  EXPECT_ERROR(Error, Json::parse(std::string(100000, '[')), "malformed JSON");
}

}  // namespace
}  // namespace ingot::runtime
