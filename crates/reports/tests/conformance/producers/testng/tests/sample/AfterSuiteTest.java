package sample;

import org.testng.annotations.*;

public class AfterSuiteTest {
    @AfterSuite public void configure() { throw new IllegalStateException("port stuck"); }
    @Test public void reads() {}
    @Test public void writes() {}
}
