package sample;

import org.testng.Assert;
import org.testng.SkipException;
import org.testng.annotations.*;

public class MixedTest {
    @Test public void passes() {}
    @Test public void fails() { Assert.assertEquals(2 + 2, 5); }
    @Test public void skips() { throw new SkipException("no modem"); }
    @Test(enabled = false) public void disabled() {}
    @Test(dependsOnMethods = "fails") public void dependent() {}
    @Test(timeOut = 300) public void hangs() throws Exception { Thread.sleep(20_000); }
}
