#include "common/data/cells/date_parser.h"

#include "gtest/gtest.h"

namespace lockstep {
namespace {

constexpr int kFirstOfMarch = 20'513;  // In 2026.

TEST(CalendarTest, ReadsDatesThatNeedNoOrder) {
  for (const char* text : {"2026-03-01",
                           "2026/3/1",
                           "2026.03.01",
                           "1 Mar 2026",
                           "01-MAR-26",
                           "March 1, 2026",
                           "Mar. 1 2026",
                           "2026-03-01T00:00:00Z",
                           "Sunday, March 1, 2026",
                           "Sun, 01 Mar 2026 00:00:00 GMT",
                           "20260301T000000Z",
                           "01Mar2026:00:00:00",
                           "2026-03-01 00:00:00,123",
                           "2026-03-01 00.00",
                           "2026年3月1日",
                           "2026-03",
                           "03/2026",
                           "Mar 2026",
                           "2026-02-28 19:00-05:00",
                           "2026-03-01 12:00:00.000 AM"}) {
    const Timestamp timestamp =
        ParseTimestamp(text, std::nullopt).value_or(Timestamp());
    EXPECT_EQ(timestamp.day, kFirstOfMarch) << text;
    EXPECT_EQ(timestamp.second, 0) << text;
  }
}

TEST(CalendarTest, KeepsTheOffsetAndTheFraction) {
  for (const char* text :
       {"2026-03-01T05:30:00.25+05:30", "20260301T053000,25+0530",
        "1 Mar 2026 5:30:00.250 am +05:30"}) {
    EXPECT_EQ(ParseTimestamp(text, std::nullopt),
              (Timestamp{kFirstOfMarch, 0, 0.25, 19'800}))
        << text;
  }
  EXPECT_EQ(ParseTimestamp("2026-03-01 00:00 UTC", std::nullopt)->offset, 0);
  EXPECT_EQ(ParseTimestamp("2026-03-01 00:00", std::nullopt)->offset,
            std::nullopt);
}

TEST(CalendarTest, ReadsLongerAbbreviations) {
  EXPECT_EQ(ParseTimestamp("Tues, Sept 1, 2026", std::nullopt)->day,
            kFirstOfMarch + 184);
}

TEST(CalendarTest, ReadsOtherDatesOnlyInAnOrder) {
  EXPECT_EQ(ParseTimestamp("01/03/2026", std::nullopt), std::nullopt);
  EXPECT_EQ(ParseTimestamp("01.03.2026", v1::DAY_FIRST)->day, kFirstOfMarch);
  EXPECT_EQ(ParseTimestamp("3/1/26", v1::MONTH_FIRST)->day, kFirstOfMarch);
  EXPECT_EQ(ParseTimestamp("26-03-01", v1::YEAR_FIRST)->day, kFirstOfMarch);
  EXPECT_EQ(ParseTimestamp("26-Mar-01", v1::YEAR_FIRST)->day, kFirstOfMarch);
  EXPECT_EQ(ParseTimestamp("01. 03. 2026", v1::DAY_FIRST)->day, kFirstOfMarch);
  EXPECT_EQ(ParseTimestamp("13/01/2026", v1::MONTH_FIRST), std::nullopt);
  EXPECT_EQ(ParseTimestamp("01/03/2026", v1::YEAR_FIRST), std::nullopt);
}

TEST(CalendarTest, ReadsTimes) {
  for (const char* text : {"14:05", "14:05:00.25", "2:05 pm", "02:05:00PM"}) {
    const Timestamp timestamp =
        ParseTimestamp(text, std::nullopt).value_or(Timestamp());
    EXPECT_EQ(timestamp.day, std::nullopt) << text;
    EXPECT_EQ(timestamp.second, 50'700) << text;
  }
  EXPECT_EQ(ParseTimestamp("0:30 pm", std::nullopt),
            Timestamp{.second = 45'000});
  EXPECT_EQ(ParseTimestamp("00:30 am", std::nullopt),
            Timestamp{.second = 1'800});
  EXPECT_EQ(ParseTimestamp("1969-12-31 23:59:59", std::nullopt),
            (Timestamp{-1, 86'399}));
}

TEST(CalendarTest, TakesNothingElseForADate) {
  for (const char* text :
       {"2026-02-30", "2026-13", "Sunday", "1.2.10", "2026-03/01", "25:00",
        "3:1", "May", "2026-03-01 noon", "2026-03-01 10:00 PST", "555-12-3456",
        "1 2 2026"}) {
    EXPECT_EQ(ParseTimestamp(text, v1::DAY_FIRST), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace lockstep
