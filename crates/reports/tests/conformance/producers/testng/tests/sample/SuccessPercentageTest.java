package sample;

import org.testng.Assert;
import org.testng.annotations.*;

public class SuccessPercentageTest {
    private int invocationCount;

    @Test(invocationCount = 3, successPercentage = 60)
    public void soak() { Assert.assertNotEquals(++invocationCount, 2); }
}
