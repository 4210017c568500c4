package sample;

import org.testng.Assert;
import org.testng.annotations.*;

public class RetryTest {
    private int attemptCount;

    @Test(retryAnalyzer = RetryTwice.class) public void flaky() { Assert.assertTrue(++attemptCount >= 3); }
    @Test(retryAnalyzer = RetryTwice.class) public void broken() { Assert.fail("wrong voltage"); }
    @Test(retryAnalyzer = RetryTwice.class) public void stable() {}
}
