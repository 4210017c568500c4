/* Built twice: with plain Unity, and with its fixture extension if FIXTURE is defined. */
#include <stdlib.h>
#include <string.h>

#ifdef FIXTURE
#include "unity_fixture.h"
TEST_GROUP(Board);
TEST_SETUP(Board) {}
TEST_TEAR_DOWN(Board) {}
#define DEFINE(name) TEST(Board, name)
#define RUN(name) RUN_TEST_CASE(Board, name)
#else
#include "unity.h"
void setUp(void) {}
void tearDown(void) {}
#define DEFINE(name) static void name(void)
#define RUN(name) RUN_TEST(name)
#endif

static int is_mode(const char *mode) { return strcmp(getenv("STOP_MODE"), mode) == 0; }

DEFINE(test_before) {}

DEFINE(test_middle) {
    if (is_mode("crash")) abort();
    if (is_mode("mixed")) TEST_ASSERT_EQUAL_INT(5, 2 + 2);
}

DEFINE(test_after) {
    if (is_mode("mixed")) TEST_IGNORE_MESSAGE("no modem");
}

static void run_tests(void) {
    RUN(test_before);
    RUN(test_middle);
    RUN(test_after);
}

int main(int argc, const char *argv[]) {
    setvbuf(stdout, NULL, _IONBF, 0); /* As on a serial console. */
#ifdef FIXTURE
    return UnityMain(argc, argv, run_tests);
#else
    UNITY_BEGIN();
    run_tests();
    return UNITY_END();
#endif
}
