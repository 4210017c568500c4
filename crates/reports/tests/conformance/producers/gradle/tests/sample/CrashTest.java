package sample;

import org.junit.*;

@FixMethodOrder(org.junit.runners.MethodSorters.NAME_ASCENDING)
public class CrashTest {
    @Test public void aBefore() {}

    @Test
    public void bMiddle() throws Exception {
        Thread.sleep(500); // Lets the worker send its queued events.
        Runtime.getRuntime().halt(Integer.parseInt(System.getenv("HALT_STATUS")));
    }

    @Test public void cAfter() {}
}
