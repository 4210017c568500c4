#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

static bool IsMode(const std::string& mode) {
  const char* value = std::getenv("STOP_MODE");
  return value != nullptr && mode == value;
}

TEST(Pass, Boot) {}
TEST(Pass, Rail) {}

TEST(Mixed, Fails) {
  EXPECT_EQ(2 + 2, 5);
  EXPECT_EQ(2 + 2, 6);
}
TEST(Mixed, Skips) { GTEST_SKIP() << "no modem"; }
TEST(Mixed, DISABLED_Modem) {}

TEST(Retry, Flaky) {
  static int attempt_count = 0;
  EXPECT_GE(++attempt_count, 3);
}

class Stop : public testing::Test {
 protected:
  static void SetUpTestSuite() { ASSERT_FALSE(IsMode("suite_setup")); }
  static void TearDownTestSuite() { ASSERT_FALSE(IsMode("suite_teardown")); }
};
TEST_F(Stop, Before) {}
TEST_F(Stop, Middle) {
  if (IsMode("crash")) std::abort();
  EXPECT_FALSE(IsMode("fail_fast"));
}
TEST_F(Stop, After) {}

class Bench : public testing::Environment {
  void SetUp() override { ASSERT_FALSE(IsMode("environment_setup")); }
  void TearDown() override { ASSERT_FALSE(IsMode("environment_teardown")); }
};

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  testing::AddGlobalTestEnvironment(new Bench);
  return RUN_ALL_TESTS();
}
