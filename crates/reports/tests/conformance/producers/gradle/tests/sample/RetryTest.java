package sample;

import java.io.File;
import org.junit.*;

public class RetryTest {
    @Test public void flaky() { Assert.assertFalse(new File("first").mkdir() || new File("second").mkdir()); }
    @Test public void broken() { Assert.fail("wrong voltage"); }
    @Test public void stable() {}
}
