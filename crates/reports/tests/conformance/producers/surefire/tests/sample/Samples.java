package sample;

import static org.junit.jupiter.api.Assertions.*;

import org.junit.jupiter.api.*;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class PassTest {
    @Test void boots() {}
    @Test void sleeps() {}

    @Nested
    class Power {
        @Test void rail() {}
    }
}

class MixedTest {
    @Test void passes() {}
    @Test void fails() { assertEquals(5, 2 + 2); }
    @Test void raises() { throw new IllegalStateException("port stuck"); }
    @Test @Disabled("no modem") void disabled() {}
    @Test void assumes() { Assumptions.assumeTrue(false, "no modem"); }
}

class RetryTest {
    static int attemptCount;

    @Test void flaky() { assertTrue(++attemptCount >= 3, "attempt " + attemptCount); }
    @Test void broken() { fail("wrong voltage"); }
    @Test void stable() {}
}

class RetrySkipTest {
    static int attemptCount;

    @Test void stable() {}

    @Test
    void failsThenSkips() {
        assertTrue(++attemptCount > 1);
        Assumptions.abort("device gone");
    }
}

class RetryCrashTest {
    static int attemptCount;

    @Test void stable() {}

    @Test
    void failsThenHalts() {
        assertTrue(++attemptCount > 1);
        Runtime.getRuntime().halt(134);
    }
}

class RetrySetupTest {
    static int attemptCount;

    @BeforeAll static void connect() { assertTrue(++attemptCount > 1, "port busy"); }
    @Test void reads() {}
    @Test void writes() {}
}

class ParameterTest {
    static int attemptCount;

    @ParameterizedTest
    @ValueSource(ints = {3, 5, 12})
    void rail(int volts) { assertTrue(volts != 5 && (volts != 12 || ++attemptCount > 1)); }

    @RepeatedTest(3)
    void soak(RepetitionInfo info) { assertNotEquals(2, info.getCurrentRepetition()); }
}

class BeforeAllTest {
    @BeforeAll static void connect() { throw new IllegalStateException("port missing"); }
    @Test void reads() {}
    @Test void writes() {}
}

class AfterAllTest {
    @AfterAll static void disconnect() { throw new IllegalStateException("port stuck"); }
    @Test void reads() {}
    @Test void writes() {}
}

class StopATest {
    @Test void earlier() {}
}

@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class StopBTest {
    @Test @Order(1) void before() {}
    @Test @Order(2) void middle() throws Exception { Support.stopRun(); }
    @Test @Order(3) void after() {}
}

class StopCTest {
    @Test void later() {}
}
