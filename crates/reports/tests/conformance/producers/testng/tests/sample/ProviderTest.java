package sample;

import org.testng.Assert;
import org.testng.annotations.*;

public class ProviderTest {
    private int attemptCount;

    @DataProvider public Object[][] volts() { return new Object[][] {{3}, {5}, {12}}; }

    @Test(dataProvider = "volts") public void rail(int volts) { Assert.assertNotEquals(volts, 3); }

    @Test(dataProvider = "volts", retryAnalyzer = RetryTwice.class)
    public void retried(int volts) { Assert.assertTrue(volts != 3 && (volts != 5 || ++attemptCount > 1)); }
}
