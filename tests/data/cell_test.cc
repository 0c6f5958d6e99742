#include "common/data/cells/cell.h"

#include <utility>

#include "common/data/cells/boolean_parser.h"
#include "common/data/cells/categories.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

TEST(CellTest, ReadsNumbersAsPeopleWriteThem) {
  for (const auto& [text, number] : {std::pair{"7", 7.0F},
                                     {" -1.5\t", -1.5F},
                                     {"+2", 2},
                                     {".5", 0.5F},
                                     {"1E3", 1000},
                                     {"007", 7},
                                     {"1e-999", 0},
                                     {"3\xC2\xA0", 3}}) {
    EXPECT_EQ(CellSyntax().Parse(text).number, number) << text;
  }
}

TEST(CellTest, OnlyTrueAndFalseAreBooleans) {
  EXPECT_EQ(ParseBoolean("TRUE"), true);
  EXPECT_EQ(ParseBoolean("False"), false);
  for (const char* text : {"", "1", "yes", "t", "truer"})
    EXPECT_EQ(ParseBoolean(text), std::nullopt) << text;
}

TEST(CellTest, WhatIsNearlyANumberIsAWord) {
  for (const char* text : {"1,5", "12 kg", "0x10", "inf", "1e39", "+-1", "-",
                           "1 00", "1,234", "0,123.5", "65+", "$5%", "(3"}) {
    EXPECT_TRUE(CellSyntax().Parse(text).IsWord()) << text;
  }
}

TEST(CellTest, MissingValuesHaveNoNumberAndNoText) {
  for (const char* text : {"", "  ", " ?", "NA", "NaN", "null", "-999"}) {
    const Cell cell = CellSyntax{.more_missing = {"-999"}}.Parse(text);
    EXPECT_TRUE(!cell.IsNumber() && cell.text.empty()) << text;
  }
  const Cell none = CellSyntax().Parse("None");
  EXPECT_FALSE(none.IsWord());
  EXPECT_EQ(none.text, "None");
}

TEST(CellTest, WithDecimalCommasAPointIsNoDecimalMark) {
  const CellSyntax syntax = {.decimal_comma = true};
  EXPECT_EQ(syntax.Parse("1,25").number, 1.25F);
  EXPECT_TRUE(syntax.Parse("1.250").IsWord());
}

TEST(CellTest, CategoriesIgnoreOnlyWhatToolsChange) {
  EXPECT_EQ(CategoryKey("-30.00"), "-30");
  EXPECT_EQ(CategoryKey("TRUE"), CategoryKey("True"));
  for (const char* kept : {"100", "1.10", "007", "v1.0", ".0", "1.", "Yes"})
    EXPECT_EQ(CategoryKey(kept), kept);
}

}  // namespace
}  // namespace lockstep
