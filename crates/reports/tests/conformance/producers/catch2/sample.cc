#include <catch2/catch_test_macros.hpp>
#include <cstdlib>
#include <string>

static const std::string mode = std::getenv("STOP_MODE");

TEST_CASE("before") { CHECK(true); }

TEST_CASE("middle") {
  if (mode == "crash") std::abort();
  CHECK(mode != "mixed");
}

TEST_CASE("after") {
  if (mode == "mixed") SKIP("no modem");
  CHECK(true);
}
