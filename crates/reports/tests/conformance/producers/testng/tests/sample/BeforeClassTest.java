package sample;

import org.testng.annotations.*;

public class BeforeClassTest {
    @BeforeClass public void configure() { throw new IllegalStateException("port stuck"); }
    @Test public void reads() {}
    @Test public void writes() {}
}
